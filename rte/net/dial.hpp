#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "rte/net/address.hpp"
#include "rte/net/channel.hpp"

namespace libdpm::rte {

/// Connects to another process's Acceptor. On another host it tries all addresses at once, and takes the first at which
/// the right process answers: an address such as 172.17.0.1 means a different machine on every host.
///
/// Exactly one of the callbacks runs, later and on the loop, unless the Dial is destroyed first.
class Dial {
 public:
  /// The channel is trusted, and waits for redirect().
  using Connected = std::function<void(std::unique_ptr<Channel>)>;
  using Failed = std::function<void(const std::string& reason)>;

  Dial(Loop& loop, Address address, Seconds link_timeout, Connected connected, Failed failed);

  /// Whether it may have failed for want of something in this process, which says nothing about the other.
  bool has_met_shortage() const { return has_met_shortage_; }

 private:
  struct Attempt {
    std::string place;
    Descriptor socket;
    std::optional<Watch> connecting;
    std::unique_ptr<Channel> channel;
  };
  using Attempts = std::list<Attempt>;

  void start();
  void try_locally();
  void try_all_addresses();
  void try_tcp(Attempts::iterator attempt);
  void await_answer(Attempts::iterator attempt);
  void drop(Attempts::iterator attempt, const std::string& reason);
  void give_up(const std::string& reason);

  Loop& loop_;
  Address address_;
  Seconds link_timeout_;
  Connected connected_;
  Failed failed_;
  Timer timer_;
  Attempts attempts_;
  std::string reasons_;
  bool has_met_shortage_ = false;
};

}  // namespace libdpm::rte
