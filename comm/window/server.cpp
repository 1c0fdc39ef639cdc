#include "comm/window/server.hpp"

#include <algorithm>

#include "comm/run/problem.hpp"

namespace libdpm::comm::rma {

Server::Server(const Members& members) : members_(members), answers_(members) {
  inbox_.buffer = Buffer(&received_, sizeof received_);
  inbox_.observer = this;
}

void Server::stop() {
  is_stopping_ = true;
  members_.cancel(inbox_);
}

void Server::run() {
  if (is_stopping_ || inbox_.outcome.error) return;
  const Request& request = received_.request;
  const Portion portion{{received_.rest, request.extent_count}, 0, request.size};
  serve(inbox_.outcome.source, request, portion, reinterpret_cast<std::byte*>(received_.rest + request.extent_count));
  start();
}

void Server::answer(int origin, int ticket, std::size_t size, auto&& fill) {
  PendingSends::PendingTransfer* transfer = nullptr;
  if (problem_of([&] { transfer = &answers_.add_with_storage(origin, size); })) return answers_.refuse(origin, ticket);
  fill(transfer->storage.data());
  answers_.send(*transfer, ticket);
}

void Server::grant(const std::vector<LockQueue::Claim>& claims) {
  for (const LockQueue::Claim& claim : claims) answer(claim.origin, claim.ticket);
}

void Server::serve(int origin, const Request& request, const Portion& portion, const std::byte* data) {
  using enum Request::Kind;
  const int ticket = request.ticket;
  const auto only_extent = [&] { return Buffer(portion.extents.front().data(), portion.size); };
  switch (request.kind) {
    case put:
      return portion.scatter(data);
    case large_put: {
      PendingSends::PendingTransfer& transfer = answers_.add(origin, only_extent());
      transfer.receipt = ticket;
      return answers_.receive(transfer, ticket + 1);
    }
    case get:
      if (portion.extents.size() == 1) return answer(origin, ticket, only_extent());
      return answer(origin, ticket, portion.size, [&](std::byte* out) { portion.gather(out); });
    case update:
      return request.change.apply(portion, data, {});
    case fetch:
      return answer(origin, ticket, portion.size,
                    [&](std::byte* out) { request.change.apply(portion, data, Buffer(out, portion.size)); });
    case lock_shared:
    case lock_exclusive:
      return grant(lock_.claim({origin, ticket, request.kind == lock_exclusive, request.may_overtake != 0}));
    case unlock:
      return grant(lock_.release());
    case list_regions: {
      readers.insert(origin);
      const ByteView list = std::as_bytes(std::span(regions.list()));
      const std::size_t size = std::min(list.size(), request.size);
      return answer(origin, ticket, size, [&](std::byte* out) { std::copy_n(list.begin(), size, out); });
    }
    case forget_regions:
      ++editions[origin];
      [[fallthrough]];
    case confirm:
      return answer(origin, ticket);
  }
}

}  // namespace libdpm::comm::rma
