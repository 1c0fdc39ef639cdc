#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "comm/transport/link_protocol.hpp"
#include "comm/transport/network.hpp"
#include "rte/net/dial.hpp"
#include "rte/net/door.hpp"

namespace libdpm::comm {

/// A socket to another process, from the first attempt to connect until either's job ends.
class Link {
 private:
  friend class Switchboard;

  void send(const link::Frame& frame) { channel_->send(link::encode(frame)); }

  std::list<Link>::iterator place_;
  std::optional<rte::Dial> dial_;
  std::unique_ptr<rte::Channel> channel_;
  /// Null until the other side has said who it is.
  Peer* peer_ = nullptr;
  /// For a link of our own calling: what to do if it is never welcomed.
  std::function<void(const std::string& reason)> failed_;
  std::function<void(Peer&)> welcomed_;
};

/// A process's links: it answers calls, makes them, and brings UCX up between the two ends when traffic warrants it.
///
/// It belongs to the helper thread. Its methods need the monitor's lock unless they say otherwise.
class Switchboard {
 public:
  explicit Switchboard(Network& network);

  /// Never changes, so any thread may read it without the lock.
  const Contact& own_contact() const { return own_; }

  /// Links to a member of a communicator. If that fails, so does its job.
  void dial(Peer& peer);

  /// Links to whoever a port's name stands for. A failure says nothing about any job, since the name may be stale.
  void call(const Contact& contact, std::function<void(Peer&)> welcomed,
            std::function<void(const std::string& reason)> failed);

  /// Sends what it can of the peer's backlog, and starts UCX if the rest needs that. It may let go of the lock.
  void send_backlog(Peer& peer, std::unique_lock<Monitor>& lock);

  /// Reads what has already arrived from the job. Not with the lock.
  void drain(Job& job);
  /// Passes on how a job has ended.
  void spread_news(const Job& job);
  void hang_up(Job& job);

  /// Says Goodbye on every link, and on each that opens from now on.
  void say_goodbye();
  void send_abort(std::span<const JobId> jobs, int code);
  /// Whether the kernel has been given all that was sent.
  bool is_flushed() const;

  /// Stops listening, and drops the links that are left.
  void close();

 private:
  Link& add_link();
  void answer(std::unique_ptr<rte::Channel> channel, ByteView first_frame);
  void listen_to(Link& link);
  void establish(Link& link, const Contact& other);
  void handle(Link& link, const link::Frame& frame, std::unique_lock<Monitor>& lock);
  void lost(Link& link, const std::string& reason);
  void remove(Link& link);
  [[noreturn]] void obey_abort(const Peer& sender, int code);

  void send_on_link(Peer& peer, Shipment& shipment);
  /// Sends our worker's address unless that is done, and connects to the peer's if it is given.
  void wire_up(Peer& peer, const Bytes* their_address, std::unique_lock<Monitor>& lock);
  Worker& worker_for(Peer& peer, std::unique_lock<Monitor>& lock);

  Network& network_;
  const Seconds link_timeout_;
  std::optional<rte::Door> door_;
  Contact own_;
  std::list<Link> links_;
  /// By the interface that each was made for.
  std::map<std::string, std::shared_ptr<Fabric>> fabrics_;
  bool said_goodbye_ = false;
};

}  // namespace libdpm::comm
