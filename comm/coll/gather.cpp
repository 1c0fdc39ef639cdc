#include "comm/coll/hierarchy.hpp"
#include "comm/coll/padding.hpp"
#include "comm/coll/stages.hpp"
#include "comm/coll/tree.hpp"

namespace libdpm::comm {
namespace {

void binomial_gather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks,
                     int root) {
  const Tree tree(ranks.rank, ranks.size, root);
  const auto [first, count] = tree.own;
  const Buffer subtree = tree.is_root() ? all : count == 1 ? own : ranks.schedule.scratch(blocks.size(first, count));
  for (const Tree::Range& child : tree.children) {
    ranks.receive(child.first, blocks.blocks(subtree, child.first, child.count, first));
  }
  ranks.keep(own, blocks.blocks(subtree, ranks.rank, 1, first));
  if (!tree.is_root()) ranks.send(tree.parent, subtree);
  ranks.schedule.await();
}

void node_aware_gather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks,
                       int root) {
  const Hierarchy levels(ranks, root);
  const Partition local_blocks = levels.local_blocks(blocks);
  if (!levels.is_leader()) return add_gather(levels.local, own, {}, local_blocks, levels.leader);
  const Partition host_blocks = levels.host_blocks(blocks);
  const bool is_root = ranks.rank == root;
  const Buffer by_host = is_root ? levels.in_host_order(all) : Buffer();
  const Buffer ours =
      is_root ? host_blocks.block(by_host, levels.own.host) : ranks.schedule.scratch(local_blocks.total());
  add_gather(levels.local, own, ours, local_blocks, levels.leader);
  add_gather(levels.leaders, ours, by_host, host_blocks, levels.root.host);
  if (is_root) levels.copy_to_rank_order(by_host, all, blocks);
}

/// Both ends know which blocks are empty, and skip them.
Schedule linear_gatherv(Shape shape, const Buffer& send, Blocks receive, int root) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  if (is_root(shape, root)) {
    for (int peer = 0; peer < shape.peers(); ++peer) {
      if (peer != root && receive[peer].size() > 0) ranks.receive_across(peer, receive[peer]);
    }
    if (!shape.is_inter()) ranks.keep(send, receive[root]);
  } else if (root != MPI_PROC_NULL && send.size() > 0) {
    ranks.send_across(root, send);
  }
  return schedule;
}

Schedule padded_gatherv(Shape shape, const Buffer& send, Blocks receive, int root, std::size_t slot) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  const Slots own(ranks, {&send, 1}, slot), blocks(ranks, receive, slot);
  own.copy_in();
  add_gather(ranks, own.all(), blocks.all(), Partition(slot * shape.size, shape.size), root);
  blocks.copy_out();
  return schedule;
}

}  // namespace

void add_linear_gather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks,
                       int root) {
  if (ranks.rank != root) {
    ranks.send(root, own);
    return ranks.schedule.await();
  }
  for (int peer = 0; peer < ranks.size; ++peer) {
    if (peer != root) ranks.receive(peer, blocks.block(all, peer));
  }
  ranks.keep(own, blocks.block(all, root));
}

void add_gather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks, int root) {
  switch (ranks.select(Family::gather, blocks.total() / ranks.size)) {
    case Algorithm::binomial:
      return binomial_gather(ranks, own, all, blocks, root);
    case Algorithm::node_aware:
      return node_aware_gather(ranks, own, all, blocks, root);
    default:
      return add_linear_gather(ranks, own, all, blocks, root);
  }
}

void add_gather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive, int root) {
  const ScheduleBuilder ranks(schedule, shape);
  const std::size_t total = is_root(shape, root) ? receive.size() : send.size() * shape.size;
  if (!shape.is_inter()) {
    if (total + send.size() > 0) add_gather(ranks, send, receive, Partition(total, shape.size), root);
  } else if (root == MPI_ROOT) {
    ranks.receive_across(0, receive);
  } else if (root != MPI_PROC_NULL) {
    const Buffer all = shape.rank == 0 && shape.size > 1 ? schedule.scratch(total) : send;
    add_gather(ranks, send, all, Partition(total, shape.size), 0);
    if (shape.rank == 0) ranks.send_across(root, all);
  }
}

Schedule gather(Shape shape, const Buffer& send, const Buffer& receive, int root) {
  Schedule schedule;
  add_gather(schedule, shape, send, receive, root);
  return schedule;
}

Schedule gatherv(Shape shape, const Buffer& send, Blocks receive, int root) {
  if (!may_pad(shape, Family::gatherv)) return linear_gatherv(shape, send, receive, root);
  if (shape.rank != root) receive = {};
  return learn_sizes(shape, Family::gatherv, receive, root, [=](Blocks blocks, std::size_t slot) {
    return slot > 0 ? padded_gatherv(shape, send, blocks, root, slot) : linear_gatherv(shape, send, blocks, root);
  });
}

}  // namespace libdpm::comm
