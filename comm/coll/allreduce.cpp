// All ranks get the same bits: each item is computed by one rank, or by partners from the same expression.

#include "comm/coll/accumulator.hpp"
#include "comm/coll/butterfly.hpp"
#include "comm/coll/lanes.hpp"
#include "comm/coll/stages.hpp"

namespace libdpm::comm {
namespace {

/// Gives the ranks that sat out the result.
void share_with_pair(const ScheduleBuilder& ranks, const Butterfly& butterfly, const Buffer& result) {
  if (butterfly.sits_out(ranks.rank)) ranks.receive(ranks.rank + 1, result);
  if (butterfly.acts_for_two(ranks.rank)) ranks.send(ranks.rank - 1, result);
  ranks.schedule.await();
}

void allreduce_by_doubling(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  const Butterfly butterfly(ranks.size);
  if (butterfly.sits_out(ranks.rank)) {
    ranks.send(ranks.rank + 1, input);
    ranks.schedule.await();
  } else {
    Accumulator sum(ranks, input, result);
    if (butterfly.acts_for_two(ranks.rank)) sum.absorb(ranks.rank - 1);
    for (int bit = 1; bit < butterfly.nodes; bit *= 2) {
      const int partner = butterfly.rank_of(butterfly.node_of(ranks.rank) ^ bit);
      ranks.send(partner, sum.value());
      sum.absorb(partner);
    }
  }
  share_with_pair(ranks, butterfly, result);
}

/// Rabenseifner's algorithm: the chunks go back the way that they were shared out.
void allreduce_by_halving(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  const Butterfly butterfly(ranks.size);
  const Partition chunks = even_shares(ranks, input.size(), butterfly.nodes);
  butterfly.halve(ranks, input, result, chunks);
  const int node = butterfly.node_of(ranks.rank);
  for (int bit = butterfly.nodes / 2; bit > 0 && !butterfly.sits_out(ranks.rank); bit /= 2) {
    const int partner = butterfly.rank_of(node ^ bit);
    ranks.send(partner, butterfly.part(result, chunks, node, 2 * bit));
    ranks.receive(partner, butterfly.part(result, chunks, node ^ bit, 2 * bit));
    ranks.schedule.await();
  }
  share_with_pair(ranks, butterfly, result);
}

void pairwise_allreduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  const Partition shares = even_shares(ranks, input.size(), ranks.size);
  add_pairwise_reduce_scatter(ranks, input, shares.block(result, ranks.rank), shares);
  add_linear_allgather(ranks, shares.block(result, ranks.rank), result, shares);
}

void ring_allreduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  const Partition shares = even_shares(ranks, input.size(), ranks.size);
  add_ring_reduce_scatter(ranks, input, shares.block(result, ranks.rank), shares);
  add_ring_allgather(ranks, result, shares);
}

void node_aware_allreduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  const Hierarchy levels(ranks);
  add_reduce(levels.local, input, result, 0);
  if (levels.is_leader()) add_allreduce(levels.leaders, result, result);
  add_bcast(levels.local, result, 0);
}

void multi_leader_allreduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  const Lanes lanes(ranks, even_shares(ranks, input.size(), Lanes::count_for(ranks, input.size())));
  const ScheduleBuilder& local = lanes.levels.local;
  const Buffer piece = lanes.pieces.block(result, lanes.lane);
  lanes.reduce_to_leaders(input, piece);
  if (lanes.is_leader()) add_allreduce(lanes.leaders, piece, piece);
  for (int distance = 1; lanes.is_leader() && distance < local.size; ++distance) {
    local.send(local.rank_at(distance), piece);
  }
  for (int lane = 0; lane < lanes.pieces.count(); ++lane) {
    if (lanes.local_leader(lane) != local.rank)
      local.receive(lanes.local_leader(lane), lanes.pieces.block(result, lane));
  }
  ranks.schedule.await();
}

}  // namespace

void add_allreduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result) {
  if (ranks.size == 1) return ranks.schedule.copy(input, result);
  switch (ranks.select(Family::allreduce, input.size())) {
    case Algorithm::recursive_halving:
      return allreduce_by_halving(ranks, input, result);
    case Algorithm::pairwise:
      return pairwise_allreduce(ranks, input, result);
    case Algorithm::ring:
      return ring_allreduce(ranks, input, result);
    case Algorithm::through_root:
      add_reduce(ranks, input, result, 0);
      return add_bcast(ranks, result, 0);
    case Algorithm::node_aware:
      return node_aware_allreduce(ranks, input, result);
    case Algorithm::multi_leader:
      return multi_leader_allreduce(ranks, input, result);
    default:
      return allreduce_by_doubling(ranks, input, result);
  }
}

}  // namespace libdpm::comm
