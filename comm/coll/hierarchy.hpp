#pragma once

// What the node-aware algorithms share.

#include "comm/coll/schedule_builder.hpp"

namespace libdpm::comm {

/// A group in two levels: the ranks of the caller's host, and one *leader* from each host. That is the root on its own
/// host, and the lowest rank on any other. It refers to `all`.
struct Hierarchy {
  explicit Hierarchy(const ScheduleBuilder& all, int root_rank = 0);

  bool is_leader() const { return local.rank == leader; }

  /// The blocks of the ranks of this host.
  Partition local_blocks(const Partition& by_rank) const;
  /// A block for each host, which holds those of its ranks.
  Partition host_blocks(const Partition& by_rank) const;

  /// Calls `visit(first, count, position)` for ranges of consecutive ranks, in host order but going round from
  /// `first_host`. `position` counts the ranks before the range.
  void for_each_range(int first_host, const std::function<void(int, int, int)>& visit) const;

  /// Where the blocks of all ranks can lie in host order: `by_rank` itself if that is the same order, or else scratch.
  Buffer in_host_order(const Buffer& by_rank) const;
  void copy_to_host_order(const Buffer& by_rank, const Buffer& by_host, const Partition& blocks) const;
  void copy_to_rank_order(const Buffer& by_host, const Buffer& by_rank, const Partition& blocks) const;

  const HostMap& hosts;
  const HostMap::Place own, root;
  /// As a rank of `local`.
  const int leader;
  const ScheduleBuilder local;
  /// Its ranks are the hosts' numbers.
  const ScheduleBuilder leaders;
};

}  // namespace libdpm::comm
