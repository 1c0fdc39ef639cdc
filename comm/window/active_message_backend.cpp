#include "comm/window/active_message_backend.hpp"

#include <algorithm>

namespace libdpm::comm::rma {
namespace {

using Kind = Request::Kind;

// It bounds the copies that an origin keeps for a slow target, at 1 MiB.
constexpr std::size_t most_under_way = 128;
// An answer is no request, so only what the target has to gather limits it.
constexpr PortionLimits gathered{.size = 256 << 10, .extents = 500};
static_assert(sizeof(Request) + gathered.extents * sizeof(Extent) <= largest_request);

void wait_locked(ProgressEngine& engine, auto&& condition) {
  wait_until(engine, [&] {
    const Locked locked(engine.progress_lock());
    return condition();
  });
}

/// Throws the first failure.
void await_all(ProgressEngine& engine, std::span<const Operation> answers) {
  wait_until(engine, [&] { return std::ranges::all_of(answers, &Operation::is_done); });
  for (const Operation& answer : answers) {
    if (answer.outcome.error) throw Error(*answer.outcome.error);
  }
}

/// The target, or all of them for `any`.
std::pair<int, int> range_of(int target, const Members& members) {
  return target == any ? std::pair(0, members.size()) : std::pair(target, target + 1);
}

}  // namespace

ActiveMessageBackend::ActiveMessageBackend(const Members& members)
    : members_(members), server_(members), pending_sends_(members) {
  const Locked locked(members_.engine().progress_lock());
  server_.start();
}

ActiveMessageBackend::~ActiveMessageBackend() {
  {
    const Locked locked(members_.engine().progress_lock());
    server_.stop();
  }
  wait_locked(members_.engine(), [this] { return server_.has_stopped() && pending_sends_.under_way() == 0; });
}

std::unique_lock<ProgressLock> ActiveMessageBackend::make_room() {
  std::unique_lock lock(members_.engine().progress_lock());
  if (pending_sends_.under_way() < most_under_way) return lock;
  lock.unlock();
  wait_locked(members_.engine(), [this] { return pending_sends_.under_way() < most_under_way / 2; });
  lock.lock();
  return lock;
}

// Each ticket stands for two tags: an origin receives only on the first, and a target only on the second.
int ActiveMessageBackend::next_ticket() { return first_ticket + 2 * static_cast<int>(tickets_++ % (1U << 29)); }

void ActiveMessageBackend::tell(int target, Request request, const Portion& portion, const Buffer& data) {
  request.extent_count = portion.extents.size();
  if (!portion.extents.empty()) request.size = portion.size;
  PendingSends::PendingTransfer& transfer =
      pending_sends_.add_with_storage(target, sizeof request + portion.extents.size_bytes() + data.size());
  std::byte* out = transfer.storage.data();
  out = std::ranges::copy(std::as_bytes(std::span(&request, 1)), out).out;
  out = std::ranges::copy(std::as_bytes(portion.extents), out).out;
  data.pack(0, {out, data.size()});
  pending_sends_.send(transfer, request_tag);
}

int ActiveMessageBackend::ask(int target, Request request, const Buffer& answer, const Portion& portion,
                              const Buffer& data) {
  request.ticket = next_ticket();
  tell(target, request, portion, data);
  pending_sends_.receive(pending_sends_.add(target, answer), request.ticket);
  return request.ticket;
}

void ActiveMessageBackend::ask(int target, Request request, Operation& answer) {
  request.ticket = next_ticket();
  tell(target, request);
  members_.receive(answer, target, request.ticket);
}

void ActiveMessageBackend::put(int target, const Place& place, const Buffer& data) {
  if (place.is_contiguous() && place.size > request_limits.size) {
    const Extent whole = place.extent();
    const auto lock = make_room();
    const int ticket = ask(target, {Kind::large_put}, {}, {{&whole, 1}, 0, whole.size});
    return pending_sends_.send(pending_sends_.add(target, data), ticket + 1);
  }
  for_each_portion(place, request_limits, [&](const Portion& portion) {
    const auto lock = make_room();
    tell(target, {Kind::put}, portion, portion.of(data));
    unconfirmed_.insert(target);
  });
}

void ActiveMessageBackend::get(int target, const Place& place, const Buffer& data) {
  const PortionLimits limits{place.is_contiguous() ? place.size : gathered.size, gathered.extents};
  for_each_portion(place, limits, [&](const Portion& portion) {
    const auto lock = make_room();
    ask(target, {Kind::get}, portion.of(data), portion);
  });
}

void ActiveMessageBackend::update(int target, const Place& place, const Update& update) {
  const PortionLimits limits{request_limits.size, request_limits.extents, update.element_size};
  for_each_portion(place, limits, [&](const Portion& portion) {
    const auto lock = make_room();
    if (update.result.size() > 0) {
      ask(target, {Kind::fetch, update.change}, update.result_for(portion), portion, update.operand_for(portion));
    } else {
      tell(target, {Kind::update, update.change}, portion, update.operand_for(portion));
      unconfirmed_.insert(target);
    }
  });
}

void ActiveMessageBackend::flush(int target, Completion completion) {
  Mark end = 0;
  {
    const Locked locked(members_.engine().progress_lock());
    const auto [first, last] = range_of(target, members_);
    auto next = unconfirmed_.lower_bound(first);
    while (completion == Completion::at_target && next != unconfirmed_.end() && *next < last) {
      ask(*next, {Kind::confirm}, Buffer());
      next = unconfirmed_.erase(next);
    }
    end = pending_sends_.count();
  }
  // A program may poll its own memory with flushes that have nothing to wait for.
  if (has_passed(target, end)) return make_progress(&members_.engine());
  await(target, end);
}

void ActiveMessageBackend::sync() {
  make_progress(&members_.engine());
  // The server writes with the lock held.
  const Locked locked(members_.engine().progress_lock());
}

Mark ActiveMessageBackend::mark() {
  const Locked locked(members_.engine().progress_lock());
  return pending_sends_.count();
}

bool ActiveMessageBackend::has_passed(int target, Mark mark) {
  const Locked locked(members_.engine().progress_lock());
  if (!pending_sends_.has_delivered(target, mark)) return false;
  pending_sends_.check();
  return true;
}

void ActiveMessageBackend::await(int target, Mark mark) {
  wait_until(members_.engine(), [&] { return has_passed(target, mark); });
}

void ActiveMessageBackend::lock(int target, Hold hold) {
  const auto [first, last] = range_of(target, members_);
  std::vector<Operation> grants(last - first);
  {
    const Locked locked(members_.engine().progress_lock());
    const Request request{.kind = hold == Hold::exclusive ? Kind::lock_exclusive : Kind::lock_shared,
                          .may_overtake = locks_++ > 0 || target == any};
    for (int rank = first; rank < last; ++rank) ask(rank, request, grants[rank - first]);
  }
  try {
    await_all(members_.engine(), grants);
  } catch (const Error&) {
    // If a member has finalized rather than failed, the others go on using their locks.
    const Locked locked(members_.engine().progress_lock());
    --locks_;
    for (int rank = first; rank < last; ++rank) {
      if (!grants[rank - first].outcome.error) tell(rank, {Kind::unlock});
    }
    throw;
  }
}

void ActiveMessageBackend::unlock(int target, Hold /*hold*/) {
  const auto [first, last] = range_of(target, members_);
  const Locked locked(members_.engine().progress_lock());
  --locks_;
  for (int rank = first; rank < last; ++rank) tell(rank, {Kind::unlock});
}

void ActiveMessageBackend::attach(Extent region) {
  const Locked locked(members_.engine().progress_lock());
  server_.regions.attach(region);
}

// Origins check their accesses themselves, so those that know of the region must hear of this before it returns.
void ActiveMessageBackend::detach(std::uint64_t address) {
  std::unique_lock lock(members_.engine().progress_lock());
  server_.regions.detach(address);
  const std::set<int> readers = std::exchange(server_.readers, {});
  std::vector<Operation> answers(readers.size());
  auto answer = answers.begin();
  for (const int reader : readers) ask(reader, {Kind::forget_regions}, *answer++);
  lock.unlock();
  // A reader that cannot answer will make no more accesses either.
  wait_until(members_.engine(), [&] { return std::ranges::all_of(answers, &Operation::is_done); });
}

Regions ActiveMessageBackend::regions_of(int target) {
  for (std::vector<Extent> list(64);; list.resize(8 * list.size())) {
    Operation answer;
    answer.buffer = Buffer(list.data(), std::span(list).size_bytes());
    {
      const Locked locked(members_.engine().progress_lock());
      ask(target, {.kind = Kind::list_regions, .size = answer.buffer.size()}, answer);
    }
    await_all(members_.engine(), {&answer, 1});
    if (answer.outcome.size == answer.buffer.size()) continue;
    list.resize(answer.outcome.size / sizeof(Extent));
    return Regions(std::move(list));
  }
}

std::uint64_t ActiveMessageBackend::edition_of(int target) {
  const Locked locked(members_.engine().progress_lock());
  return server_.editions[target];
}

}  // namespace libdpm::comm::rma
