#include "rte/net/stream.hpp"

#include <sys/socket.h>

#include <array>
#include <optional>

#include "rte/base/error.hpp"
#include "rte/net/attachment.hpp"

namespace libdpm::rte {

struct Stream::State : std::enable_shared_from_this<State> {
  State(Loop& loop, Descriptor connected, Received on_received, Closed on_closed)
      : socket(std::move(connected)),
        watch(std::in_place, loop, socket.get()),
        received(std::move(on_received)),
        closed(std::move(on_closed)) {}

  void await_input() {
    watch->when_readable([this] {
      const auto alive = shared_from_this();
      read();
      if (listening) await_input();
    });
  }

  /// Whether anything was read.
  bool read() {
    if (!listening) return false;
    std::array<std::byte, 32 << 10> chunk;
    const ssize_t size = accepts_attachments ? receive_with_attachment(socket.get(), chunk, attached_in)
                                             : ::recv(socket.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (size == 0) end("the connection was closed");
    if (size < 0 && errno != EAGAIN && errno != EINTR) end("the connection broke: " + system_message(errno));
    try {
      if (size > 0) received(ByteView(chunk).first(size));
    } catch (const Error& error) {
      end(error.what());
    }
    return size > 0;
  }

  void flush() {
    while (written < outgoing.size()) {
      const ByteView rest = ByteView(outgoing).subspan(written);
      const ssize_t size = attached_out.empty()
                               ? ::send(socket.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                               : send_with_attachment(socket.get(), rest, attached_out);
      if (size < 0 && errno == EAGAIN) return watch->when_writable([self = shared_from_this()] { self->flush(); });
      if (size < 0) break;  // the reading side reports it
      written += size;
    }
    outgoing = {};
    written = 0;
    if (!listening) close();
  }

  void end(const std::string& reason) {
    if (!listening) return;
    close();
    closed(reason);
  }

  void close() {
    listening = false;
    watch.reset();
    socket = {};
  }

  Descriptor socket;
  std::optional<Watch> watch;
  Received received;
  Closed closed;
  Bytes outgoing;
  std::size_t written = 0;
  bool listening = true;
  bool accepts_attachments = false;
  Attachments attached_in;
  Attachments attached_out;
};

Stream::Stream(Loop& loop, Descriptor socket, Received received, Closed closed)
    : state_(std::make_shared<State>(loop, std::move(socket), std::move(received), std::move(closed))) {
  state_->await_input();
}

Stream::~Stream() {
  if (state_->listening) state_->close();
}

void Stream::write(ByteView bytes) {
  if (!state_->listening) return;
  const bool idle = state_->outgoing.empty();
  state_->outgoing.insert(state_->outgoing.end(), bytes.begin(), bytes.end());
  if (idle) state_->flush();
}

void Stream::finish() {
  state_->listening = false;
  if (state_->outgoing.empty()) state_->close();
}

Descriptor Stream::release() {
  Descriptor socket = std::move(state_->socket);
  state_->close();
  return socket;
}

void Stream::attach(std::vector<Descriptor> descriptors) { state_->attached_out.push_back(std::move(descriptors)); }

void Stream::accept_attachments() { state_->accepts_attachments = true; }

std::vector<Descriptor> Stream::take_attachment() {
  if (state_->attached_in.empty()) return {};
  std::vector<Descriptor> oldest = std::move(state_->attached_in.front());
  state_->attached_in.pop_front();
  return oldest;
}

void Stream::drain() {
  const auto state = state_;
  while (state->read()) continue;
}

std::size_t Stream::backlog() const { return state_->outgoing.size() - state_->written; }

int Stream::socket() const { return state_->socket.get(); }

}  // namespace libdpm::rte
