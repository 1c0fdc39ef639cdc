#include "rte/net/listener.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace libdpm::rte {

Listener::Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> accepted,
                   std::function<bool()> has_room)
    : socket_(std::move(socket)),
      watch_(loop, socket_.get()),
      pause_(loop),
      accepted_(std::move(accepted)),
      has_room_(std::move(has_room)) {
  await_connection();
}

void Listener::await_connection() {
  watch_.when_readable([this] { accept(); });
}

void Listener::accept() {
  const bool has_room = !has_room_ || has_room_();
  Descriptor connection(has_room ? ::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1);
  if (!has_room || (!connection && errno != EAGAIN && errno != ECONNABORTED)) {
    // The socket stays readable, and no event tells when there is room again.
    return pause_.start(Seconds(0.02), [this] { accept(); });
  }
  await_connection();
  if (const auto hand_over = accepted_; connection) hand_over(std::move(connection));
}

}  // namespace libdpm::rte
