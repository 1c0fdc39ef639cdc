#pragma once

#include <atomic>
#include <memory>

#include "comm/coll/algorithms.hpp"
#include "comm/run/collective.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

class Topology;

/// A spanning communicator. Destroying it retires its context, so never let go of one with the lock held.
class Communicator {
 public:
  /// An empty remote group makes an intracommunicator. Throws an Error if the groups overlap.
  Communicator(ContextId id, Group local, Group remote = {});
  Communicator(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return local_.size(); }
  bool is_inter() const { return !remote_.empty(); }
  const Group& local_group() const { return local_; }
  /// The group that point-to-point ranks refer to: the local one on an intracommunicator.
  const Group& remote_group() const { return is_inter() ? remote_ : local_; }

  Context& context() const { return *context_; }
  const Membership& membership() const { return context_->membership(); }
  int local_first() const { return membership().self - rank_; }

  Shape shape() const { return {rank_, size(), remote_.size()}; }
  /// For the next collective. Every rank takes scopes in the same order.
  Scope next_scope() {
    return {context_.get(), Lane::collective, next_tag(), local_first(), membership().remote_first};
  }

  /// The same for a collective among the members of both groups, as if they were one.
  Shape whole_shape() const { return {membership().self, membership().everyone.size(), 0}; }
  Scope next_whole_scope() { return {context_.get(), Lane::collective, next_tag()}; }

  std::shared_ptr<const Topology> topology;

 private:
  int next_tag() { return static_cast<int>(collectives_++ & 0x7fffffff); }

  Group local_;
  Group remote_;
  int rank_;
  std::shared_ptr<Context> context_;
  /// The standard has one thread at a time start collectives on a communicator.
  std::uint32_t collectives_ = 0;
};

using CommunicatorPtr = std::shared_ptr<Communicator>;

}  // namespace libdpm::comm
