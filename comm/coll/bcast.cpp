#include <bit>

#include "comm/coll/hierarchy.hpp"
#include "comm/coll/stages.hpp"
#include "comm/coll/tree.hpp"

namespace libdpm::comm {
namespace {

void linear_bcast(const ScheduleBuilder& ranks, const Buffer& data, int root) {
  if (ranks.rank != root) ranks.receive(root, data);
  for (int distance = 1; ranks.rank == root && distance < ranks.size; ++distance) {
    ranks.send(ranks.rank_at(distance), data);
  }
  ranks.schedule.await();
}

/// `part_for` gives the data that a subtree needs.
void pass_down(const ScheduleBuilder& ranks, int root, auto part_for) {
  const Tree tree(ranks.rank, ranks.size, root);
  if (!tree.is_root()) ranks.receive(tree.parent, part_for(tree.own));
  ranks.schedule.await();
  for (const Tree::Range& child : tree.children) ranks.send(child.first, part_for(child));
  ranks.schedule.await();
}

/// Van de Geijn's algorithm. The root sends the data twice in all, where a binomial tree sends them once for each
/// level.
void scatter_and_allgather(const ScheduleBuilder& ranks, const Buffer& data, int root) {
  const Partition blocks(data.size(), ranks.size);
  pass_down(ranks, root, [&](Tree::Range range) { return blocks.blocks(data, range.first, range.count); });
  add_bruck_allgather(ranks, data, blocks, root);
}

/// The double binary tree. Every other segment goes down each of two trees, and an inner node of one is a leaf of the
/// other, so no rank sends much more than it receives. A node at depth d receives its tree's segment s in step s + d.
/// Both ends of a transfer thus have it in the same step, without which the trees could wait for each other.
void pipeline_down_two_trees(const ScheduleBuilder& ranks, const Buffer& data, int root) {
  const int nodes = ranks.size - 1, height = std::bit_width<unsigned>(nodes);
  const Partition segments = ranks.segments_for(data.size(), height);
  // The second tree has the ranks moved on by one node.
  const auto rank_of = [&](int tree, int node) {
    return node < 0 ? root : static_cast<int>((std::int64_t{node - tree + nodes} % nodes + root + 1) % ranks.size);
  };
  if (ranks.rank == root) {
    for (int segment = 0; segment < segments.count(); ++segment) {
      ranks.send(rank_of(segment % 2, BinaryTree::top(nodes)), segments.block(data, segment));
      if (segment % 2 == 1) ranks.schedule.await();
    }
    return ranks.schedule.await();
  }
  const int node = ranks.rank_at(-root - 1);
  const BinaryTree trees[] = {{node, nodes}, {(node + 1) % nodes, nodes}};
  const auto exists = [&](int segment) { return segment >= 0 && segment < segments.count(); };
  for (int step = 0; step <= segments.count() / 2 + height; ++step) {
    for (int tree = 0; tree < 2; ++tree) {
      const int arriving = 2 * (step - trees[tree].depth) + tree, leaving = arriving - 2;
      if (exists(arriving)) ranks.receive(rank_of(tree, trees[tree].parent), segments.block(data, arriving));
      for (const int child : {trees[tree].left, trees[tree].right}) {
        if (child >= 0 && exists(leaving)) ranks.send(rank_of(tree, child), segments.block(data, leaving));
      }
    }
    ranks.schedule.await();
  }
}

void node_aware_bcast(const ScheduleBuilder& ranks, const Buffer& data, int root) {
  const Hierarchy levels(ranks, root);
  if (levels.is_leader()) add_bcast(levels.leaders, data, levels.root.host);
  add_bcast(levels.local, data, levels.leader);
}

}  // namespace

void add_bcast(const ScheduleBuilder& ranks, const Buffer& data, int root) {
  if (ranks.size == 1) return ranks.schedule.await();
  switch (ranks.select(Family::bcast, data.size())) {
    case Algorithm::linear:
      return linear_bcast(ranks, data, root);
    case Algorithm::scatter_allgather:
      return scatter_and_allgather(ranks, data, root);
    case Algorithm::pipelined_tree:
      return pipeline_down_two_trees(ranks, data, root);
    case Algorithm::node_aware:
      return node_aware_bcast(ranks, data, root);
    default:
      return pass_down(ranks, root, [&](Tree::Range) { return data; });
  }
}

Schedule bcast(Shape shape, const Buffer& data, int root) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  if (!shape.is_inter()) {
    if (data.size() > 0) add_bcast(ranks, data, root);
  } else if (root == MPI_ROOT) {
    ranks.send_across(0, data);
  } else if (root != MPI_PROC_NULL) {
    if (shape.rank == 0) ranks.receive_across(root, data);
    schedule.await();
    add_bcast(ranks, data, 0);
  }
  return schedule;
}

}  // namespace libdpm::comm
