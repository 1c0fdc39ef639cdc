#pragma once

#include "comm/coll/hierarchy.hpp"

namespace libdpm::comm {

/// The layout of a multi-leader reduction. The operand is cut into *pieces*, each of which crosses the network in a
/// *lane* of its own, with one leader on every host. A host's ranks are dealt out to the lanes, and a lane's ranks
/// share its piece, so that all of them compute and few of them send. It refers to the builder.
class Lanes {
 public:
  /// How many pieces suit an operand of that size.
  static int count_for(const ScheduleBuilder& all, std::size_t size);

  Lanes(const ScheduleBuilder& all, Partition lane_pieces);
  Lanes(const Lanes&) = delete;

  bool is_leader() const { return builder.rank == 0; }
  /// As a rank of this host, and of the whole group.
  int local_leader(int of_lane) const { return teams_on(levels.own.host).first(of_lane); }
  int leader(int of_lane, int host) const { return levels.hosts.rank(host, teams_on(host).first(of_lane)); }

  /// Combines this host's operands, and leaves the lane's piece of that in `piece` on its leader. On another rank,
  /// `piece` is empty or room to work in. It is the piece of `input`, or lies apart from that.
  void reduce_to_leaders(const Buffer& input, const Buffer& piece) const;

  const Hierarchy levels;
  const Partition pieces;
  /// The caller's.
  const int lane;
  /// The lane's ranks on this host, and its leaders on all.
  const ScheduleBuilder builder, leaders;
  /// What each computes: of the lane's piece for a rank of the team, and of the operand for a rank of the host.
  const Partition team_shares, local_shares;

 private:
  EvenRanges teams_on(int host) const { return {levels.hosts.ranks_on(host), pieces.count()}; }
  Partition shares_of(int of_lane) const;
};

}  // namespace libdpm::comm
