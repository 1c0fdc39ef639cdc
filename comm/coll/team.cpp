#include "comm/coll/team.hpp"

#include <numeric>

namespace libdpm::comm {
namespace {

/// A tree sends the whole message once for each level; scattering and gathering it again sends it twice in all, but in
/// more messages.
constexpr int scattered_bcast_ranks = 8;
constexpr std::size_t scattered_bcast_size = 256 << 10;

/// Beyond this, copying a block at each level of a tree costs more than the root saves in messages.
constexpr std::size_t direct_block_size = 8 << 10;

bool goes_direct(const Partition& partition, int ranks) {
  return ranks <= 4 || partition.size(0, ranks) / ranks >= direct_block_size;
}

}  // namespace

Partition::Partition(std::span<const std::size_t> sizes) : offsets_(sizes.size() + 1) {
  std::inclusive_scan(sizes.begin(), sizes.end(), offsets_.begin() + 1);
}

Partition::Partition(Blocks blocks) : offsets_(blocks.size() + 1) {
  std::transform_inclusive_scan(blocks.begin(), blocks.end(), offsets_.begin() + 1, std::plus(),
                                [](const Buffer& block) { return block.size(); });
}

Tree::Tree(int rank, int size, int root) : own{0, size} {
  int head = root;
  for (Range range = own; range.count > 1;) {
    const Range low{range.first, range.count / 2}, high{low.first + low.count, range.count - low.count};
    const Range& split_off = head < high.first ? high : low;
    range = rank < high.first ? low : high;
    if (range.first != split_off.first) {
      if (rank == head) children.push_back(split_off);
      continue;
    }
    if (rank == split_off.first) {
      parent = head;
      own = split_off;
    }
    head = split_off.first;
  }
}

void Team::swap_between_leaders(const Buffer& out, const Buffer& in) {
  if (rank != 0) return;
  send_across(0, out);
  receive_across(0, in);
  schedule.await();
}

void Team::keep(const Buffer& from, const Buffer& to) {
  if (from.size() <= to.size()) return schedule.copy(from, to);
  // As a message, it is reported as truncated like any other rank's block.
  receive(rank, to);
  send(rank, from);
  schedule.await();
}

void Team::bcast(const Buffer& data, int root) {
  const Tree tree(rank, size, root);
  if (size >= scattered_bcast_ranks && data.size() >= scattered_bcast_size) {
    const Partition partition(data.size(), size);
    scatter_down(tree, partition.blocks(data, tree.own.first, tree.own.count), partition);
    // The root's data may be read-only.
    const Buffer all = tree.is_root() ? schedule.scratch(data.size()) : data;
    schedule.copy(partition.block(data, rank), partition.block(all, rank));
    return allgather(all, partition);
  }
  if (!tree.is_root()) receive(tree.parent, data);
  schedule.await();
  for (const Tree::Range& child : tree.children) send(child.first, data);
  schedule.await();
}

void Team::gather(const Buffer& own, const Buffer& all, const Partition& partition, int root) {
  if (goes_direct(partition, size)) {
    if (rank != root) {
      send(root, own);
      return schedule.await();
    }
    for (int peer = 0; peer < size; ++peer) {
      if (peer != rank) receive(peer, partition.block(all, peer));
    }
    return keep(own, partition.block(all, rank));
  }
  const Tree tree(rank, size, root);
  const auto [first, count] = tree.own;
  const Buffer subtree = tree.is_root() ? all : count == 1 ? own : schedule.scratch(partition.size(first, count));
  for (const Tree::Range& child : tree.children) {
    receive(child.first, partition.blocks(subtree, child.first, child.count, first));
  }
  keep(own, partition.blocks(subtree, rank, 1, first));
  if (!tree.is_root()) send(tree.parent, subtree);
  schedule.await();
}

void Team::scatter(const Buffer& all, const Buffer& own, const Partition& partition, int root) {
  if (goes_direct(partition, size)) {
    if (rank != root) {
      receive(root, own);
      return schedule.await();
    }
    for (int peer = 0; peer < size; ++peer) {
      if (peer != rank) send(peer, partition.block(all, peer));
    }
    return keep(partition.block(all, rank), own);
  }
  const Tree tree(rank, size, root);
  const auto [first, count] = tree.own;
  const Buffer subtree = tree.is_root() ? all : count == 1 ? own : schedule.scratch(partition.size(first, count));
  scatter_down(tree, subtree, partition);
  keep(partition.blocks(subtree, rank, 1, first), own);
}

void Team::scatter_down(const Tree& tree, const Buffer& subtree, const Partition& partition) {
  if (!tree.is_root()) receive(tree.parent, subtree);
  schedule.await();
  for (const Tree::Range& child : tree.children) {
    send(child.first, partition.blocks(subtree, child.first, child.count, tree.own.first));
  }
  schedule.await();
}

/// Bruck's algorithm: the blocks that a rank has, from its own on, double in each round. They stay in their places, so
/// a range that wraps around takes two messages.
void Team::allgather(const Buffer& all, const Partition& partition) {
  for (std::int64_t have = 1; have < size; have *= 2) {
    const int count = std::min(have, size - have);
    const int source = (rank + have) % size, destination = (rank - have + size) % size;
    const auto in_ranges = [&](int first, auto transfer) {
      const int before_end = std::min(count, size - first);
      transfer(partition.blocks(all, first, before_end));
      if (before_end < count) transfer(partition.blocks(all, 0, count - before_end));
    };
    in_ranges(rank, [&](const Buffer& blocks) { send(destination, blocks); });
    in_ranges(source, [&](const Buffer& blocks) { receive(source, blocks); });
    schedule.await();
  }
}

}  // namespace libdpm::comm
