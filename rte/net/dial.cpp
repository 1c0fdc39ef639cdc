#include "rte/net/dial.hpp"

#include <algorithm>

#include "rte/base/error.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::rte {

Dial::Dial(Loop& loop, Address address, Seconds link_timeout, Connected connected, Failed failed)
    : loop_(loop),
      address_(std::move(address)),
      link_timeout_(link_timeout),
      connected_(std::move(connected)),
      failed_(std::move(failed)),
      timer_(loop) {
  start();
}

void Dial::start() {
  try {
    address_.host == this_host() ? try_locally() : try_all_addresses();
  } catch (const Error& error) {
    has_met_shortage_ |= dynamic_cast<const Shortage*>(&error) != nullptr;
    timer_.start(Seconds(0), [this, error] { give_up(error.what()); });
  }
}

void Dial::try_locally() {
  std::optional<Descriptor> socket = try_connect_locally(address_.socket_name());
  // No event tells when the listener's queue has room again.
  if (!socket) return timer_.start(Seconds(0.02), [this] { start(); });
  if (!*socket) fail(Failure::other, "its process is gone");
  const auto attempt = attempts_.emplace(attempts_.end());
  attempt->socket = std::move(*socket);
  await_answer(attempt);
}

void Dial::try_all_addresses() {
  for (const std::string& ip : address_.ips) {
    const auto attempt = attempts_.emplace(attempts_.end());
    attempt->place = ip + ": ";
    try {
      attempt->socket = start_tcp_connect(ip, address_.tcp_port);
      try_tcp(attempt);
    } catch (const Error& error) {
      has_met_shortage_ |= dynamic_cast<const Shortage*>(&error) != nullptr;
      reasons_ += (reasons_.empty() ? "" : "; ") + attempt->place + error.what();
      attempts_.erase(attempt);
    }
  }
  if (attempts_.empty()) fail(Failure::other, "{}", reasons_.empty() ? "its host has no network address" : reasons_);
}

void Dial::try_tcp(Attempts::iterator attempt) {
  // This bounds the connect too.
  break_on_silence(attempt->socket.get(), link_timeout_);
  attempt->connecting.emplace(loop_, attempt->socket.get());
  attempt->connecting->when_writable([this, attempt] {
    attempt->connecting.reset();
    if (const int error = connect_error(attempt->socket.get())) return drop(attempt, system_message(error));
    await_answer(attempt);
  });
}

void Dial::await_answer(Attempts::iterator attempt) {
  const auto answered = [this, attempt](ByteView id) {
    if (!std::ranges::equal(id, std::as_bytes(std::span(&address_.id, 1)))) {
      fail(Failure::other, "another process listens there");
    }
    std::unique_ptr<Channel> channel = std::move(attempt->channel);
    attempts_.clear();
    channel->redirect(nullptr, nullptr);
    channel->trust();
    std::exchange(connected_, nullptr)(std::move(channel));
  };
  attempt->channel = std::make_unique<Channel>(loop_, std::move(attempt->socket), answered,
                                               [this, attempt](const std::string& reason) { drop(attempt, reason); });
}

void Dial::drop(Attempts::iterator attempt, const std::string& reason) {
  reasons_ += (reasons_.empty() ? "" : "; ") + attempt->place + reason;
  attempts_.erase(attempt);
  if (attempts_.empty()) give_up(std::string(reasons_));
}

void Dial::give_up(const std::string& reason) { std::exchange(failed_, nullptr)(reason); }

}  // namespace libdpm::rte
