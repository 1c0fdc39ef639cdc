#include "rte/net/listener.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace libdpm::rte {

Listener::Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> accepted)
    : socket_(std::move(socket)), watch_(loop, socket_.get()), pause_(loop), accepted_(std::move(accepted)) {
  await_connection();
}

void Listener::await_connection() {
  watch_.when_readable([this] { accept(); });
}

void Listener::accept() {
  Descriptor connection(::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!connection && errno != EAGAIN && errno != ECONNABORTED) {
    // The socket stays readable, and no event tells when there is room again.
    return pause_.start(Seconds(0.02), [this] { accept(); });
  }
  await_connection();
  if (const auto hand_over = accepted_; connection) hand_over(std::move(connection));
}

}  // namespace libdpm::rte
