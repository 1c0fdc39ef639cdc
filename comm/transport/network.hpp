#pragma once

#include <functional>
#include <map>
#include <memory>

#include "comm/transport/helper.hpp"
#include "comm/transport/job.hpp"

namespace libdpm::comm {

class Switchboard;

/// Ordered packets between named processes, and news of the jobs that end.
///
/// A pair of processes that talk has a link, which is a socket. Its closing is how each learns of the other's death.
/// It also carries their first few small packets, so that a child that says little never pays for starting UCX.
///
/// Every method needs the monitor's lock unless it says otherwise.
class Network final : private Chore {
 public:
  /// What stands on the network. It is called with the lock held, on any thread.
  class Client {
   public:
    /// In the order sent. The packet's route is in peer.route_in.
    virtual void deliver(Peer& peer, const Header& header, Payload&& payload) = 0;
    /// All that the job's packets had to say has been delivered, and its shipments are over.
    virtual void job_ended(Job& job) = 0;
    virtual void linked(Peer& peer) = 0;
    /// Starts to find a peer's contact, and then has it watched again. False if it cannot.
    virtual bool locate(const Peer& peer) = 0;
    /// Whether a stranger who shows this secret, which is not the process's own, may link.
    virtual bool admits(const rte::Secret& secret) = 0;

   protected:
    ~Client() = default;
  };

  /// Starts to listen. The helper thread starts with start().
  Network(Monitor& monitor, ProcessName self, Client& client);
  ~Network();

  // These do without the lock.
  void start() { helper_.start(); }
  /// Closes everything at once.
  void stop();
  Helper& helper() { return helper_; }
  Switchboard& switchboard() { return *switchboard_; }
  Monitor& monitor() { return monitor_; }
  Client& client() { return client_; }
  ProcessName self() const { return self_; }

  /// Makes a record if there is none.
  std::shared_ptr<Job> job(JobId id);
  std::shared_ptr<Job> known_job(JobId id) const;
  Job& own_job() { return *own_job_; }
  const std::map<JobId, std::shared_ptr<Job>>& running_jobs() const { return running_; }
  /// Those that a communicator still has members in.
  std::vector<std::shared_ptr<Job>> ended_jobs() const;

  /// Sends the shipment's buffer, with the kind, lane and tag that its header holds. The peer's job is running.
  /// True if the buffer is free again already; otherwise shipped() will be called.
  bool send(Peer& peer, Shipment& shipment, const Route* route) {
    shipment.header.sender = self_.rank;
    shipment.header.sequence = peer.next_out++;
    shipment.header_size = short_header_size;
    if (route != nullptr && *route != peer.route_out) {
      shipment.header.route = peer.route_out = *route;
      shipment.header_size = sizeof(Header);
    }
    if (peer.endpoint == nullptr) [[unlikely]]
      return send_slowly(peer, shipment);
    return send_by_ucx(peer, shipment);
  }

  /// Sends a message with no Shipment to track it, if that can be done on the spot. Otherwise nothing has happened.
  bool send_at_once(Peer& peer, const Route& route, Lane lane, int tag, ByteView payload) {
    if (peer.endpoint == nullptr || route != peer.route_out) return false;
    const Header header{.sender = self_.rank, .sequence = peer.next_out, .tag = tag, .lane = lane};
    if (!Worker::send_at_once(peer.endpoint, header, payload)) return false;
    ++peer.next_out;
    return true;
  }

  bool send_by_ucx(Peer& peer, Shipment& shipment) {
    return peer.worker->send(peer.endpoint, shipment) || track(peer.job, shipment);
  }

  /// Starts to bring a large payload into the shipment's buffer. Returns as send() does.
  bool fetch(Job& job, Rendezvous payload, std::size_t size, Shipment& shipment) {
    return std::move(payload).fetch(shipment, size) || track(job, shipment);
  }

  /// Opens a link if there is none, so that the peer's death is noticed.
  void watch(Peer& peer) {
    if (peer.link == nullptr && !peer.is_dialled) [[unlikely]]
      attend_to(peer);
  }

  /// Takes in a packet from a link or from UCX.
  void receive(Job& job, ByteView header, Payload&& payload);

  /// Ends the job in this process's eyes, once what it has sent is read. The first failure's cause stands, but word
  /// that the job has finalized outranks it.
  void end(Job& job, Job::State verdict, const std::string& cause);

  /// Something has gone wrong that a clean exit would explain too. Unless word of that follows, the job has failed.
  void suspect(Job& job, const std::string& cause);

  /// For a Job's destructor.
  void forget(JobId id) { jobs_.erase(id); }

 private:
  bool track(Job& job, Shipment& shipment) {
    job.in_flight.push_back(shipment);
    helper_.notice_work();
    return false;
  }

  bool send_slowly(Peer& peer, Shipment& shipment);
  void attend_to(Peer& peer);
  void deliver(Peer& peer, const Header& header, bool has_route, Payload&& payload);
  void hold(Peer& peer, const Header& header, bool has_route, Payload&& payload);
  void unsettle(Peer& peer);
  void refuse_packet(Job& job);
  void run() override;
  void conclude(std::shared_ptr<Job> job);
  void close(Job& job);

  Monitor& monitor_;
  Client& client_;
  const ProcessName self_;
  Helper helper_;
  std::map<JobId, std::weak_ptr<Job>> jobs_;
  std::map<JobId, std::shared_ptr<Job>> running_;
  std::shared_ptr<Job> own_job_;
  /// Whose early packets may have become deliverable.
  std::vector<Peer*> unsettled_;
  std::map<JobId, rte::Timer> suspicions_;
  std::unique_ptr<Switchboard> switchboard_;
};

}  // namespace libdpm::comm
