#pragma once

#include <list>
#include <map>
#include <optional>

#include "comm/connection/network.hpp"
#include "rte/net/acceptor.hpp"
#include "rte/net/dial.hpp"

namespace libdpm::comm {

/// What accepts and dials. It takes a socket as far as the caller's Hello, and then hands it to the peer's Connection.
///
/// Its sockets belong to the helper thread. Its methods need the lock unless they say otherwise.
class ConnectionManager {
 public:
  /// Starts to listen.
  explicit ConnectionManager(Network& network);

  /// Never changes, so any thread may read it without the lock.
  const BusinessCard& own_card() const { return own_; }

  /// For a connection that has asked for it. Again too, once an address that had to be sought has come.
  void dial(Peer& peer);

  /// Listens on one more TCP address, for as long as the result is held. An empty `ip` stands for the usual ones, and
  /// port 0 for any. Gives the address to call. On the helper thread only; throws an Error if it cannot.
  std::shared_ptr<const rte::Address> listen(const std::string& ip, std::uint16_t port);

  /// Stops listening, and drops the calls that are under way. Once the helper has stopped.
  void close();

 private:
  struct Call {
    PeerRef peer;
    std::optional<rte::Dial> dial;
  };

  void start_call(std::list<Call>::iterator call);
  void greet(Peer& peer, const rte::Secret& secret, rte::Channel& channel);
  void postpone(Peer& peer, const Error& error);
  void answer(rte::Channel& channel, ByteView first_frame);
  bool has_room();
  LinkPtr open_link(rte::Channel& channel);
  void check_silence();

  Network& network_;
  const Seconds link_timeout_;
  std::optional<rte::Acceptor> acceptor_;
  BusinessCard own_;
  std::list<Call> calls_;
  /// Those that could not be dialled for want of descriptors.
  std::vector<PeerRef> postponed_;
  rte::Timer next_attempt_;
  rte::Timer next_silence_check_;
  bool is_checking_silence_ = false;
  std::map<std::pair<std::string, std::uint16_t>, std::weak_ptr<const rte::Address>> further_addresses_;
};

}  // namespace libdpm::comm
