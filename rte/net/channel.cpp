#include "rte/net/channel.hpp"

#include "rte/base/error.hpp"

namespace libdpm::rte {

/// Outlives the Channel for as long as a callback runs. Callbacks are copied before a call, which may replace them.
struct Channel::Inbox {
  void take(ByteView bytes) {
    reader.feed(bytes);
    while (const Stream::Received deliver = received) {
      const auto frame = reader.next();
      if (!frame) return;
      deliver(*frame);
    }
  }

  FrameReader reader{stranger_frame_limit};
  Stream::Received received;
  Stream::Closed closed;
};

Channel::Channel(Loop& loop, Descriptor socket, Stream::Received received, Stream::Closed closed)
    : inbox_(std::make_shared<Inbox>()),
      stream_(
          loop, std::move(socket), [inbox = inbox_](ByteView bytes) { inbox->take(bytes); },
          [inbox = inbox_](const std::string& reason) {
            if (const Stream::Closed tell = inbox->closed) tell(reason);
          }) {
  redirect(std::move(received), std::move(closed));
  // Greeting at once lets a peer of another version say so, even though we will hang up on it.
  stream_.write(wire_greeting());
}

Channel::~Channel() { redirect(nullptr, nullptr); }

void Channel::redirect(Stream::Received received, Stream::Closed closed) {
  inbox_->received = std::move(received);
  inbox_->closed = std::move(closed);
}

void Channel::trust() { inbox_->reader.set_limit(frame_limit); }

void Channel::send(ByteView frame) { stream_.write(wrap_frame(frame)); }

Descriptor Channel::release() {
  redirect(nullptr, nullptr);
  return stream_.release();
}

void Channel::finish() {
  redirect(nullptr, nullptr);
  stream_.finish();
}

}  // namespace libdpm::rte
