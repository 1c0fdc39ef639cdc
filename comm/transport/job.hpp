#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "comm/transport/contact.hpp"
#include "comm/transport/worker.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

class Context;
class Job;
class Link;
class Network;
class Operation;

/// A packet's payload as it arrives: here, or still with its sender.
struct Payload {
  /// Valid only while the packet is being delivered.
  ByteView bytes;
  Rendezvous rendezvous;
  std::size_t size = 0;
};

/// Another process, or this one, as all communicators with it see it.
struct Peer {
  /// A packet that has overtaken an earlier one.
  struct Early {
    Header header;
    bool has_route = false;
    Bytes bytes;
    Rendezvous rendezvous;
    std::size_t size = 0;
  };

  Peer(Job& owner, ProcessName process) : job(owner), name(process) {}

  Job& job;
  const ProcessName name;

  // The way out.
  ucp_ep* endpoint = nullptr;
  Worker* worker = nullptr;
  std::uint32_t next_out = 0;
  Route route_out;
  /// Longer messages go by rendezvous. This many bytes and a header fit one of UCX's shared-memory segments.
  std::size_t eager_limit = 8192;
  /// Packets that wait for the helper, a link or an endpoint.
  HookedList<Shipment> backlog;
  /// There are two links if both called at once. This is the one that we write to.
  Link* link = nullptr;
  bool is_dialled = false;
  /// The helper has been asked to look at the backlog.
  bool is_attended_to = false;
  bool has_our_worker_address = false;
  int messages_on_link = 0;

  // The way in.
  std::uint32_t next_in = 0;
  Route route_in;
  std::map<std::uint32_t, Early> early;

  // The engine's.
  /// That of route_in, once looked up, and how many contexts had been forgotten by then.
  Context* context_in = nullptr;
  std::uint64_t context_era = 0;
  /// By the sequence number of the packet that asked.
  std::unordered_map<std::uint32_t, Operation*> awaiting_answer;
  /// It is in MPI_Finalize, and all its messages are here.
  bool has_left = false;
};

/// Members of one job, too many for each to know every address. Each knows some, and so can find any: see overlay.hpp.
struct Ring {
  Group members;
  /// The rank in the job of a member whose address this process has.
  int guide = 0;
};

/// An MPI_COMM_WORLD that this process has met. A job ends as a whole: when one rank dies, its launcher ends the rest.
/// The record lives for as long as the job runs or a communicator has members in it.
class Job final : public Worker::Owner, public std::enable_shared_from_this<Job> {
 public:
  enum class State { running, finalized, failed };

  Job(Network& network, JobId name) : id(name), network_(network) {}
  ~Job();

  Peer& peer(int rank) { return recent_ != nullptr && recent_->name.rank == rank ? *recent_ : find_peer(rank); }

  bool is_running() const { return state == State::running; }

  /// For an operation that needs the job, once it has ended.
  Error error() const;

  const JobId id;
  State state = State::running;
  /// Why it failed, as a clause.
  std::string cause;
  /// How it will end, once the last that it sent has been read.
  std::optional<State> verdict;

  /// Only those that this process has dealt with.
  std::unordered_map<int, Peer> peers;
  std::unordered_map<int, Contact> contacts;
  std::vector<Ring> rings;
  int open_links = 0;
  /// By Reach.
  std::shared_ptr<Worker> workers[2];
  /// What UCX is working on.
  HookedList<Shipment> in_flight;

  /// The communicators with members in this job that the program still holds.
  int users = 0;
  /// The program has called MPI_Comm_disconnect on one.
  bool was_disconnected = false;

 private:
  Peer& find_peer(int rank);
  void arrived(ByteView header, ByteView payload) override;
  void announced(ByteView header, Rendezvous payload, std::size_t size) override;
  void troubled(const char* reason) override;

  Network& network_;
  Peer* recent_ = nullptr;
};

}  // namespace libdpm::comm
