#pragma once

#include <functional>
#include <list>
#include <memory>

#include "rte/net/address.hpp"
#include "rte/net/channel.hpp"
#include "rte/net/listener.hpp"

namespace libdpm::rte {

/// Where a process is reached: a Unix socket for its own host, and TCP for others.
///
/// A newcomer is a stranger until its first frame has been judged. Strangers are limited in number, frame size and
/// time, so silent ones cannot keep anybody out.
class Door {
 public:
  /// Real callers speak within a round trip, so only a flood comes near this. Past it, the oldest stranger goes.
  static constexpr std::size_t stranger_limit = 256;

  /// Judges a newcomer by its first frame. To admit it, keep the channel, and redirect() and trust() it.
  /// An Error thrown from here turns it away.
  using Knocked = std::function<void(std::unique_ptr<Channel> channel, ByteView first_frame)>;

  /// Call it on the loop's thread, or before the loop runs.
  Door(Loop& loop, Knocked knocked);

  /// Never changes, so any thread may read it.
  const Address& address() const { return address_; }

 private:
  struct Stranger {
    explicit Stranger(Loop& loop) : patience(loop) {}
    std::unique_ptr<Channel> channel;
    Timer patience;
  };

  void receive(Descriptor socket);

  Loop& loop_;
  Knocked knocked_;
  Seconds link_timeout_;
  Address address_;
  std::list<Listener> listeners_;
  std::list<Stranger> strangers_;
};

}  // namespace libdpm::rte
