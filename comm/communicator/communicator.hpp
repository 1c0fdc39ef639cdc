#pragma once

#include <atomic>
#include <memory>

#include "comm/coll/algorithms.hpp"
#include "comm/run/collective.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

class Topology;

/// A spanning communicator. Destroying it disconnects its context, so never let go of one with the lock held.
class Communicator {
 public:
  /// An empty remote group makes an intracommunicator. Throws an Error if the groups overlap.
  Communicator(ProgressEngine& engine, ContextId id, Group local, const Group& remote = {})
      : Communicator(engine, id, std::move(local), remote, !remote.empty()) {}
  /// An intercommunicator with an empty remote group, as a spawn of no processes gives.
  struct ToNobody {};
  Communicator(ProgressEngine& engine, ContextId id, Group local, ToNobody)
      : Communicator(engine, id, std::move(local), Group(), true) {}
  Communicator(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return local_.size(); }
  bool is_inter() const { return is_inter_; }
  bool leads_to_nobody() const { return is_inter_ && remote_.empty(); }
  const Group& local_group() const { return local_; }
  /// The group that point-to-point ranks refer to: the local one on an intracommunicator.
  const Group& remote_group() const { return is_inter() ? remote_ : local_; }

  ProgressEngine& engine() const { return context_->engine(); }
  Context& context() const { return *context_; }
  const Membership& membership() const { return context_->membership(); }
  int local_first() const { return membership().self - rank_; }

  Shape shape() const { return {rank_, size(), remote_.size(), tuning.get()}; }
  /// For the next collective. Every rank takes scopes in the same order.
  Scope next_scope() {
    return {context_.get(), TrafficClass::collective, next_tag(), local_first(), membership().remote_first};
  }

  /// The same for a collective among the members of both groups, as if they were one.
  Shape whole_shape() const { return {membership().self, membership().everyone.size(), 0, tuning.get()}; }
  Scope next_whole_scope() { return {context_.get(), TrafficClass::collective, next_tag()}; }

  /// This rank has taken the scope, but cannot take part. The ranks that need it fail with the same cause.
  void fail_collective(const Scope& scope, const Error& cause);

  std::shared_ptr<const Topology> topology;
  /// An intracommunicator gets it as it is made: see survey.hpp.
  std::shared_ptr<const Tuning> tuning;
  /// How often MPI_Comm_create_group has been called, by a checksum of its group and tag. It needs the lock.
  std::map<std::uint64_t, std::uint32_t> group_calls;

 private:
  Communicator(ProgressEngine& engine, ContextId id, Group local, Group remote, bool is_inter);

  /// Tags go round. While one quarter of them is in use, the opposite one is made ready for its next turn.
  static constexpr std::uint32_t tag_count = 1U << 31, tags_per_quarter = tag_count / 4;

  int next_tag() {
    const std::uint32_t tag = collectives_++ % tag_count;
    if (collectives_ % tags_per_quarter == 0) [[unlikely]]
      clear_opposite_quarter();
    return static_cast<int>(tag);
  }
  void clear_opposite_quarter();

  Group local_;
  Group remote_;
  bool is_inter_;
  int rank_;
  std::shared_ptr<Context> context_;
  /// The standard has one thread at a time start collectives on a communicator.
  std::uint32_t collectives_ = 0;
};

using CommunicatorPtr = std::shared_ptr<Communicator>;

}  // namespace libdpm::comm
