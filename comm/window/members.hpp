#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>

#include "comm/communicator/communicator.hpp"

namespace libdpm::comm::rma {

/// The tags on a window's communicator.
enum Tag : int { collective_tag, post_tag, complete_tag, farewell_tag, request_tag, first_ticket };

/// The processes of a window, on a communicator of its own.
///
/// A window fails as a whole: a process that dies may leave any rank's memory locked or half written. So all its
/// messages take the collective traffic class, where a member's failure ends every operation.
class Members {
 public:
  explicit Members(CommunicatorPtr communicator) : communicator_(std::move(communicator)) {}

  ProgressEngine& engine() const { return communicator_->engine(); }
  int rank() const { return communicator_->rank(); }
  int size() const { return communicator_->size(); }
  const Group& group() const { return communicator_->local_group(); }
  Shape shape() const { return communicator_->shape(); }
  Scope scope() const { return {&context(), TrafficClass::collective, collective_tag}; }

  void barrier() const { perform(comm::barrier(shape()), scope()); }

  /// Collective: each member does its work, and if that throws for one, this throws on all.
  void all_try(const std::function<void()>& work) const;

  /// Throws once a member has failed. Not with the lock.
  void check() const {
    if (engine().failures() != failures_seen_.load(std::memory_order_relaxed)) [[unlikely]]
      check_members();
  }

  /// The end of a member, even an orderly one. Not with the lock.
  std::optional<Error> loss() const;

  /// For a caller that has seen a sign of a loss before the engine has: waits until loss() tells of it, and throws
  /// that. A program that gets the error can then count on MPI_Win_free and DPM_Comm_get_failed to know of it too.
  [[noreturn]] void await_loss() const;

  // These need the lock.

  void send(Operation& operation, int rank, int tag, PacketKind kind = PacketKind::message) const {
    context().send(operation, TrafficClass::collective, rank, tag, kind);
  }
  void receive(Operation& operation, int rank, int tag) const {
    context().receive(operation, {TrafficClass::collective, rank, tag});
  }
  void cancel(Operation& operation) const { context().cancel(operation); }

  /// Throws if that member has ended.
  void require_running(int rank) const {
    if (context().ended().all().contains(rank)) throw context().error_of(rank);
  }

 private:
  Context& context() const { return communicator_->context(); }
  void check_members() const;

  CommunicatorPtr communicator_;
  /// How many failures are known to be none of ours.
  mutable std::atomic<int> failures_seen_{0};
};

/// Empty messages to or from some of the members, for post, start, complete and wait. It stays where it is until it
/// is done. No method may be called with the lock.
class Signals {
 public:
  void send(const Members& members, std::span<const int> ranks, Tag tag);
  void expect(const Members& members, std::span<const int> ranks, Tag tag);

  bool is_done() const;
  /// Waits, forgets the messages, and throws the first failure.
  void finish(const Members& members);
  /// Cancels what is left, and waits for that.
  void abandon(const Members& members);

 private:
  std::deque<Operation> operations_;
};

}  // namespace libdpm::comm::rma
