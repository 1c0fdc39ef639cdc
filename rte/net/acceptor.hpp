#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>

#include "rte/net/address.hpp"
#include "rte/net/channel.hpp"
#include "rte/net/listener.hpp"

namespace libdpm::rte {

/// Where a process is reached: a Unix socket for its own host, and TCP for others.
///
/// A newcomer is unverified until its first frame has been judged. Such callers are limited in number, frame size and
/// time, so silent ones cannot keep anybody out.
class Acceptor {
 public:
  /// Past this, newcomers wait in the kernel's queue until an unverified caller has spoken, or has had its time to.
  static constexpr std::size_t caller_limit = 256;

  /// Judges a newcomer by its first frame. To admit it, keep the channel, and redirect() and trust() it.
  /// An Error thrown from here turns it away.
  using Admit = std::function<void(std::unique_ptr<Channel> channel, ByteView first_frame)>;

  /// Call it on the loop's thread, or before the loop runs. Newcomers wait while `has_room`, if given, says no.
  Acceptor(Loop& loop, Admit knocked, std::function<bool()> has_room = nullptr);

  /// Never changes, so any thread may read it.
  const Address& address() const { return address_; }

  /// Listens on one more TCP address. An empty `ip` stands for the usual ones, and port 0 for any.
  Address listen_also(const std::string& ip, std::uint16_t port);
  void stop_listening(const Address& further);

  bool has_unverified() const { return !unverified_.empty(); }

 private:
  /// The IP addresses and the TCP port, or none of either for the Unix socket.
  using Place = std::pair<std::vector<std::string>, std::uint16_t>;

  struct Unverified {
    explicit Unverified(Loop& loop) : patience(loop) {}
    std::unique_ptr<Channel> channel;
    Timer patience;
    Clock::time_point arrival = Clock::now();
  };

  void listen(Place place, Descriptor socket);
  bool make_room();
  void receive(Descriptor socket);

  Loop& loop_;
  Admit knocked_;
  std::function<bool()> has_room_;
  Seconds link_timeout_;
  Address address_;
  /// The one address that is listened on, or empty for all.
  std::string bound_ip_;
  std::map<Place, Listener> listeners_;
  std::list<Unverified> unverified_;
  bool has_reported_version_ = false;
};

}  // namespace libdpm::rte
