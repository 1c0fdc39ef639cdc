#include "comm/coll/accumulator.hpp"
#include "comm/coll/butterfly.hpp"
#include "comm/coll/lanes.hpp"
#include "comm/coll/stages.hpp"
#include "comm/coll/tree.hpp"

namespace libdpm::comm {
namespace {

void linear_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  if (ranks.rank == root) return combine_from_all(ranks, input, result);
  ranks.send(root, input);
  ranks.schedule.await();
}

void binomial_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  const Tree tree(ranks.rank, ranks.size, root);
  const Buffer work = tree.is_root() ? result : ranks.schedule.scratch(tree.children.empty() ? 0 : input.size());
  Accumulator sum(ranks, input, work);
  for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) sum.absorb(child->first);
  if (!tree.is_root()) ranks.send(tree.parent, sum.value());
  ranks.schedule.await();
}

/// Segments go up a binary tree, so a rank needs room for three of them only. The top sends them on to the root. A node
/// at depth d sends segment s in step s - d, and whoever it goes to receives it in the same step.
void pipeline_up_tree(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  Schedule& schedule = ranks.schedule;
  const int height = std::bit_width<unsigned>(ranks.size), top = BinaryTree::top(ranks.size);
  const Partition segments = ranks.segments_for(input.size(), height, schedule.reduction().item_size());
  const BinaryTree tree(ranks.rank, ranks.size);
  const bool is_top = ranks.rank == top, is_root = ranks.rank == root, is_leaf = tree.left < 0;
  const auto room_if = [&](bool is_needed) { return schedule.scratch(is_needed ? segments.size(0, 1) : 0); };
  const Buffer left = room_if(!is_leaf), right = room_if(tree.right >= 0);
  const Buffer partial = room_if(!is_leaf && !(is_top && is_root));
  const auto exists = [&](int segment) { return segment >= 0 && segment < segments.count(); };
  const auto part = [&](const Buffer& room, int segment) { return room.slice(0, segments.size(segment, 1)); };

  for (int step = -height; step < segments.count(); ++step) {
    const int leaving = step + tree.depth, arriving = leaving + 1;
    if (exists(leaving) && !(is_top && is_root)) {
      ranks.send(is_top ? root : tree.parent, is_leaf ? segments.block(input, leaving) : part(partial, leaving));
    }
    if (exists(step) && is_root && !is_top) ranks.receive(top, segments.block(result, step));
    if (exists(arriving) && !is_leaf) {
      const Buffer sum = is_top && is_root ? segments.block(result, arriving) : part(partial, arriving);
      ranks.receive(tree.left, part(left, arriving));
      if (tree.right >= 0) ranks.receive(tree.right, part(right, arriving));
      schedule.reduce(part(left, arriving), segments.block(input, arriving), sum);
      if (tree.right >= 0) schedule.reduce(sum, part(right, arriving), sum);
    }
    schedule.await();
  }
}

void pairwise_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  const Partition shares = even_shares(ranks, input.size(), ranks.size);
  const Buffer share =
      ranks.rank == root ? shares.block(result, root) : ranks.schedule.scratch(shares.size(ranks.rank, 1));
  add_pairwise_reduce_scatter(ranks, input, share, shares);
  add_linear_gather(ranks, share, result, shares, root);
}

/// Rabenseifner's algorithm among `ranks`, for a root that is in `all` but perhaps not among them. The chunks go back
/// along the butterfly towards node 0, but the root takes whatever that node would end with. If the root is among the
/// ranks, its `work` is the result.
void halve_and_collect(const ScheduleBuilder& all, int root, const ScheduleBuilder& ranks, const Buffer& input,
                       const Buffer& work) {
  const Butterfly butterfly(ranks.size);
  const Partition chunks = even_shares(ranks, input.size(), butterfly.nodes);
  butterfly.halve(ranks, input, work, chunks);
  if (butterfly.sits_out(ranks.rank)) return;
  const int node = butterfly.node_of(ranks.rank);
  int bit = butterfly.nodes / 2;
  for (; node != 0 && (node & bit) == 0; bit /= 2) {
    ranks.receive(butterfly.rank_of(node | bit), butterfly.part(work, chunks, node | bit, 2 * bit));
  }
  ranks.schedule.await();
  const Buffer collected = butterfly.part(work, chunks, node, 2 * bit);
  if ((node & ~bit) != 0) {
    ranks.send(butterfly.rank_of(node & ~bit), collected);
  } else if (all.rank != root) {
    all.send(root, collected);
  }
  ranks.schedule.await();
}

/// The root's part of that. `member` gives the rank in `all` of each of the `size` ranks.
void receive_collected(const ScheduleBuilder& all, int size, auto member, const Buffer& result) {
  const Butterfly butterfly(size);
  const Partition chunks = even_shares(all, result.size(), butterfly.nodes);
  for (int node = 0; node < butterfly.nodes; node = std::max(1, 2 * node)) {
    const int from = member(butterfly.rank_of(node));
    if (from != all.rank)
      all.receive(from, butterfly.part(result, chunks, node, node == 0 ? butterfly.nodes : 2 * node));
  }
}

void reduce_by_halving(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  const bool needs_work = !Butterfly(ranks.size).sits_out(ranks.rank);
  const Buffer work = ranks.rank == root ? result : ranks.schedule.scratch(needs_work ? input.size() : 0);
  halve_and_collect(ranks, root, ranks, input, work);
  if (ranks.rank == root) receive_collected(ranks, ranks.size, std::identity(), result);
  ranks.schedule.await();
}

void node_aware_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  const Hierarchy levels(ranks, root);
  if (!levels.is_leader()) return add_reduce(levels.local, input, {}, levels.leader);
  if (levels.local.size == 1) return add_reduce(levels.leaders, input, result, levels.root.host);
  const Buffer ours = ranks.rank == root ? result : ranks.schedule.scratch(input.size());
  add_reduce(levels.local, input, ours, levels.leader);
  add_reduce(levels.leaders, ours, ours, levels.root.host);
}

void multi_leader_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  const Lanes lanes(ranks, even_shares(ranks, input.size(), Lanes::count_for(ranks, input.size())));
  const Buffer piece = ranks.rank == root
                           ? lanes.pieces.block(result, lanes.lane)
                           : ranks.schedule.scratch(lanes.is_leader() ? lanes.pieces.size(lanes.lane, 1) : 0);
  lanes.reduce_to_leaders(input, piece);
  if (lanes.is_leader()) halve_and_collect(ranks, root, lanes.leaders, piece, piece);
  for (int lane = 0; ranks.rank == root && lane < lanes.pieces.count(); ++lane) {
    receive_collected(
        ranks, lanes.leaders.size, [&](int host) { return lanes.leader(lane, host); },
        lanes.pieces.block(result, lane));
  }
  ranks.schedule.await();
}

}  // namespace

void add_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root) {
  if (ranks.size == 1) return ranks.schedule.copy(input, result);
  switch (ranks.select(Family::reduce, input.size())) {
    case Algorithm::linear:
      return linear_reduce(ranks, input, result, root);
    case Algorithm::pipelined_tree:
      return pipeline_up_tree(ranks, input, result, root);
    case Algorithm::pairwise:
      return pairwise_reduce(ranks, input, result, root);
    case Algorithm::recursive_halving:
      return reduce_by_halving(ranks, input, result, root);
    case Algorithm::node_aware:
      return node_aware_reduce(ranks, input, result, root);
    case Algorithm::multi_leader:
      return multi_leader_reduce(ranks, input, result, root);
    default:
      return binomial_reduce(ranks, input, result, root);
  }
}

}  // namespace libdpm::comm
