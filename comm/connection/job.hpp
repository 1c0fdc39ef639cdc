#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "comm/connection/peer.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

/// Members of one job, too many for each to know every address. Each knows some, and so can find any: see overlay.hpp.
struct Ring {
  Group members;
  /// The rank in the job of a member whose address this process has.
  int guide = 0;
};

/// An MPI_COMM_WORLD that this process has met. An ordinary job ends as a whole: when one rank dies, its launcher
/// ends the rest. A resilient job loses its ranks one by one, and never ends as a whole.
///
/// The record lives for as long as something refers to it, such as a communicator with members in it or one of its
/// peers. Let go of it only with the lock.
class Job final : public std::enable_shared_from_this<Job> {
 public:
  enum class State { running, finalized, failed };

  struct Ending {
    State verdict = State::failed;
    /// Why it failed, as a clause.
    std::string cause;
    /// The last that it sent has been read. Until then it counts as running.
    bool is_concluded = false;
  };

  Job(Network& network, JobId name) : id(name), network_(network) {}
  ~Job();

  /// Makes a record if there is none. It stays until the lock is released, or for as long as a PeerRef holds it.
  Peer& peer(int rank);
  /// Any one that this process has an open link to, or null.
  Peer* linked_peer();

  State state_of(int rank) const;
  bool is_running(int rank = whole_job) const { return state_of(rank) == State::running; }
  /// For an operation that needs that rank, once it has ended.
  Error error(int rank = whole_job) const;
  /// Of the endings that are concluded.
  void append_news(std::vector<link::Ended>& news) const;

  const JobId id;
  /// Of the job as a whole.
  State state = State::running;
  /// By the rank of their failure domain.
  std::map<int, Ending> endings;
  /// For a job that this process has spawned: why its process manager is ending it, once that has said so.
  std::function<std::optional<std::string>()> managers_cause;

  /// Only those that this process deals with.
  std::unordered_map<int, Peer> peers;
  std::unordered_map<int, BusinessCard> cards;
  std::vector<Ring> rings;
  /// The listener through which its members reach this process, if that is not the usual one.
  std::shared_ptr<const rte::Address> listener;

  /// The communicators with members in this job that the program still holds.
  int users = 0;
  /// The program has called MPI_Comm_disconnect on one.
  bool was_disconnected = false;
  /// Keeps a link to a parent's job after its communicators are freed: only a disconnect ends their connection.
  PeerRef until_disconnect;

 private:
  Network& network_;
};

}  // namespace libdpm::comm
