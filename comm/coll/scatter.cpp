#include "comm/coll/hierarchy.hpp"
#include "comm/coll/padding.hpp"
#include "comm/coll/stages.hpp"
#include "comm/coll/tree.hpp"

namespace libdpm::comm {
namespace {

void binomial_scatter(const ScheduleBuilder& ranks, const Buffer& all, const Buffer& own, const Partition& blocks,
                      int root) {
  const Tree tree(ranks.rank, ranks.size, root);
  const auto [first, count] = tree.own;
  const Buffer subtree = tree.is_root() ? all : count == 1 ? own : ranks.schedule.scratch(blocks.size(first, count));
  if (!tree.is_root()) ranks.receive(tree.parent, subtree);
  ranks.schedule.await();
  for (const Tree::Range& child : tree.children) {
    ranks.send(child.first, blocks.blocks(subtree, child.first, child.count, first));
  }
  ranks.keep(blocks.blocks(subtree, ranks.rank, 1, first), own);
}

void node_aware_scatter(const ScheduleBuilder& ranks, const Buffer& all, const Buffer& own, const Partition& blocks,
                        int root) {
  const Hierarchy levels(ranks, root);
  const Partition local_blocks = levels.local_blocks(blocks);
  if (!levels.is_leader()) return add_scatter(levels.local, {}, own, local_blocks, levels.leader);
  const Partition host_blocks = levels.host_blocks(blocks);
  const bool is_root = ranks.rank == root;
  const Buffer by_host = is_root ? levels.in_host_order(all) : Buffer();
  const Buffer ours =
      is_root ? host_blocks.block(by_host, levels.own.host) : ranks.schedule.scratch(local_blocks.total());
  if (is_root) levels.copy_to_host_order(all, by_host, blocks);
  add_scatter(levels.leaders, by_host, ours, host_blocks, levels.root.host);
  // A root that works in place must not write to its send buffer, even what is there already.
  const bool is_in_place = is_root && own == blocks.block(all, root);
  add_scatter(levels.local, ours, is_in_place ? local_blocks.block(ours, levels.leader) : own, local_blocks,
              levels.leader);
}

/// Both ends know which blocks are empty, and skip them.
Schedule linear_scatterv(Shape shape, Blocks send, const Buffer& receive, int root) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  if (is_root(shape, root)) {
    for (int peer = 0; peer < shape.peers(); ++peer) {
      if (peer != root && send[peer].size() > 0) ranks.send_across(peer, send[peer]);
    }
    if (!shape.is_inter()) ranks.keep(send[root], receive);
  } else if (root != MPI_PROC_NULL && receive.size() > 0) {
    ranks.receive_across(root, receive);
  }
  return schedule;
}

Schedule padded_scatterv(Shape shape, Blocks send, const Buffer& receive, int root, std::size_t slot) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  const bool is_in_place = shape.rank == root && receive == send[root];
  const Slots blocks(ranks, send, slot), own(ranks, {&receive, is_in_place ? 0U : 1U}, slot);
  blocks.copy_in();
  add_scatter(ranks, blocks.all(), is_in_place ? blocks[root] : own.all(), Partition(slot * shape.size, shape.size),
              root);
  own.copy_out();
  return schedule;
}

}  // namespace

void add_linear_scatter(const ScheduleBuilder& ranks, const Buffer& all, const Buffer& own, const Partition& blocks,
                        int root) {
  if (ranks.rank != root) {
    ranks.receive(root, own);
    return ranks.schedule.await();
  }
  for (int peer = 0; peer < ranks.size; ++peer) {
    if (peer != root) ranks.send(peer, blocks.block(all, peer));
  }
  ranks.keep(blocks.block(all, root), own);
}

void add_scatter(const ScheduleBuilder& ranks, const Buffer& all, const Buffer& own, const Partition& blocks,
                 int root) {
  switch (ranks.select(Family::scatter, blocks.total() / ranks.size)) {
    case Algorithm::binomial:
      return binomial_scatter(ranks, all, own, blocks, root);
    case Algorithm::node_aware:
      return node_aware_scatter(ranks, all, own, blocks, root);
    default:
      return add_linear_scatter(ranks, all, own, blocks, root);
  }
}

Schedule scatter(Shape shape, const Buffer& send, const Buffer& receive, int root) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  const std::size_t total = is_root(shape, root) ? send.size() : receive.size() * shape.size;
  if (!shape.is_inter()) {
    if (total > 0) add_scatter(ranks, send, receive, Partition(total, shape.size), root);
  } else if (root == MPI_ROOT) {
    ranks.send_across(0, send);
  } else if (root != MPI_PROC_NULL) {
    const Buffer all = shape.rank == 0 && shape.size > 1 ? schedule.scratch(total) : receive;
    if (shape.rank == 0) ranks.receive_across(root, all);
    schedule.await();
    add_scatter(ranks, all, receive, Partition(total, shape.size), 0);
  }
  return schedule;
}

Schedule scatterv(Shape shape, Blocks send, const Buffer& receive, int root) {
  if (!may_pad(shape, Family::scatterv)) return linear_scatterv(shape, send, receive, root);
  if (shape.rank != root) send = {};
  return learn_sizes(shape, Family::scatterv, send, root, [=](Blocks blocks, std::size_t slot) {
    return slot > 0 ? padded_scatterv(shape, blocks, receive, root, slot)
                    : linear_scatterv(shape, blocks, receive, root);
  });
}

}  // namespace libdpm::comm
