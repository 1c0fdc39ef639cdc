#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <list>
#include <memory>

#include "comm/connection/connection.hpp"
#include "rte/base/clock.hpp"

namespace libdpm::comm {

class Context;
class Job;
class Network;
class Peer;

/// Keeps a peer's record, its job's, and any link to it. Make and drop one only with the lock.
using PeerRef = boost::intrusive_ptr<Peer>;

/// A call on whoever a port's name stands for. Its failure says nothing about any job, since the name may be stale.
struct PortVisit {
  BusinessCard port;
  std::optional<std::string> failure;
};

/// Another process, or this one, as all communicators with it see it. It ties a Connection to the Network.
///
/// Once nothing refers to it, its link is closed and the record is freed.
class Peer final : private Connection::Owner, public Hook<Peer> {
 public:
  Peer(Network& network, Job& owner, int rank);

  /// Opens a link if there is none, so that the peer's death is noticed.
  void watch() {
    is_watched_ = true;
    if (!connection.is_open()) [[unlikely]]
      connection.reconsider();
  }

  Network& network() const { return network_; }
  bool is_running() const;
  /// For an operation that needs the peer, once it has ended.
  Error error() const;

  /// Opens a link by way of a port, unless one is open. The visitor may lose interest at any time.
  void visit(const std::shared_ptr<PortVisit>& visit);
  /// Whom the call that is being made is for, if it is not an ordinary one.
  const std::shared_ptr<PortVisit>& visit_in_progress() const { return visit_in_progress_; }

  Job& job;
  const ProcessName name;
  Connection connection;

  // The engine's.
  /// That of the connection's route_in(), once looked up, and how many contexts had been forgotten by then.
  Context* context_in = nullptr;
  std::uint64_t context_era = 0;
  /// It is in MPI_Finalize, and all its messages are here.
  bool has_left = false;
  /// Who has been asked for its address, until the answer comes.
  PeerRef informant;

 private:
  friend class Network;
  friend void intrusive_ptr_add_ref(Peer* peer) { ++peer->references_; }
  friend void intrusive_ptr_release(Peer* peer) {
    if (--peer->references_ == 0) [[unlikely]]
      peer->may_be_idle();
  }

  bool wants_link() const override;
  bool is_in_use() const override { return references_ > 0; }
  void dial() override;
  bool give_up_call(const std::string& reason) override;
  link::Welcome welcome() const override;
  Connection::Terms terms() const override;
  void linked() override;
  void may_be_idle() override;
  void lost(const std::string& reason) override;
  FastEndpointPtr open_endpoint(rte::TransportKind kind, Endpoint::Listener& listener) override;
  void throttled() override;
  void trace(std::string_view event) const override;
  void deliver(const Header& header, ByteView payload) override;
  void take_frame(const link::Frame& frame) override;

  Network& network_;
  std::shared_ptr<Job> job_record_;
  int references_ = 0;
  bool is_watched_ = false;
  /// It has said why it hangs up.
  bool has_hung_up_ = false;
  /// The Network's sweep has found it idle before.
  bool was_idle_ = false;
  /// The process manager has been asked for its address, and the call waits for that.
  bool is_looked_up_ = false;
  /// The failures that it knew of when it began to leave. See Network::catch_up_with().
  std::vector<ProcessName> failures_seen_;
  Deadline catching_up_until_{};
  std::list<std::weak_ptr<PortVisit>> visits_;
  std::shared_ptr<PortVisit> visit_in_progress_;
};

}  // namespace libdpm::comm
