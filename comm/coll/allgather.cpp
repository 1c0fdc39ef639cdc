#include "comm/coll/direct_exchange.hpp"
#include "comm/coll/hierarchy.hpp"
#include "comm/coll/padding.hpp"
#include "comm/coll/stages.hpp"

namespace libdpm::comm {
namespace {

/// For a power of two ranks.
void allgather_by_doubling(const ScheduleBuilder& ranks, const Buffer& all, const Partition& blocks) {
  for (int have = 1; have < ranks.size; have *= 2) {
    const int partner = ranks.rank ^ have;
    ranks.send(partner, blocks.blocks(all, ranks.rank & -have, have));
    ranks.receive(partner, blocks.blocks(all, partner & -have, have));
    ranks.schedule.await();
  }
}

void node_aware_allgather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks) {
  const Hierarchy levels(ranks);
  const Partition local_blocks = levels.local_blocks(blocks);
  if (levels.is_leader()) {
    const Partition host_blocks = levels.host_blocks(blocks);
    const Buffer by_host = levels.in_host_order(all), ours = host_blocks.block(by_host, levels.own.host);
    add_gather(levels.local, own, ours, local_blocks, 0);
    add_allgather(levels.leaders, ours, by_host, host_blocks);
    levels.copy_to_rank_order(by_host, all, blocks);
  } else {
    add_gather(levels.local, own, {}, local_blocks, 0);
  }
  add_bcast(levels.local, all, 0);
}

void add_allgather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks,
                   Algorithm algorithm) {
  if (algorithm == Algorithm::linear) return add_linear_allgather(ranks, own, all, blocks);
  if (algorithm == Algorithm::node_aware) return node_aware_allgather(ranks, own, all, blocks);
  if (algorithm == Algorithm::through_root) {
    add_gather(ranks, own, all, blocks, 0);
    return add_bcast(ranks, all, 0);
  }
  ranks.keep(own, blocks.block(all, ranks.rank));
  if (algorithm == Algorithm::ring) return add_ring_allgather(ranks, all, blocks);
  if (algorithm == Algorithm::recursive_doubling) return allgather_by_doubling(ranks, all, blocks);
  add_bruck_allgather(ranks, all, blocks);
}

/// Has `fill` bring all blocks into one buffer, in a row, and sees that they end in their places.
void gather_into(Schedule& schedule, Blocks receive, auto fill) {
  const Partition blocks(receive.size(), [&](int rank) { return receive[rank].size(); });
  if (const std::optional<Buffer> all = as_one_buffer(receive)) return fill(*all, blocks);
  const Buffer all = schedule.scratch(blocks.total());
  fill(all, blocks);
  for (int rank = 0; rank < blocks.count(); ++rank) schedule.copy(blocks.block(all, rank), receive[rank]);
}

/// Only the other group knows the sizes of this one's blocks, so its leader collects them.
void allgatherv_across(const ScheduleBuilder& ranks, const Buffer& send, Blocks receive) {
  constexpr int most_ranks_without_leaders = 4;
  const int peers = static_cast<int>(receive.size());
  if (std::max(ranks.size, peers) <= most_ranks_without_leaders) {
    return exchange_across(
        ranks, peers, [&](int) -> const Buffer& { return send; },
        [&](int rank) -> const Buffer& { return receive[rank]; });
  }
  gather_into(ranks.schedule, receive, [&](const Buffer& all, const Partition& blocks) {
    ranks.send_across(0, send);
    for (int peer = 0; ranks.rank == 0 && peer < peers; ++peer) ranks.receive_across(peer, blocks.block(all, peer));
    ranks.schedule.await();
    add_bcast(ranks, all, 0);
  });
}

}  // namespace

// It sends `own` and not the copy in `all`, which the others would have to fetch from this core's cache.
void add_linear_allgather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks) {
  exchange_directly(
      ranks, [&](int) -> const Buffer& { return own; }, [&](int rank) { return blocks.block(all, rank); });
}

void add_ring_allgather(const ScheduleBuilder& ranks, const Buffer& all, const Partition& blocks) {
  for (int step = 0; step < ranks.size - 1; ++step) {
    ranks.send(ranks.rank_at(1), blocks.block(all, ranks.rank_at(-step)));
    ranks.receive(ranks.rank_at(-1), blocks.block(all, ranks.rank_at(-step - 1)));
    ranks.schedule.await();
  }
}

// The blocks that a rank has, from its own on, double in each round. They stay in their places, so a range that wraps
// around takes two messages.
void add_bruck_allgather(const ScheduleBuilder& ranks, const Buffer& all, const Partition& blocks, int has_all) {
  for (std::int64_t have = 1; have < ranks.size; have *= 2) {
    const int count = std::min(have, ranks.size - have);
    const int source = ranks.rank_at(have), destination = ranks.rank_at(-have);
    const auto in_ranges = [&](int first, auto transfer) {
      const int before_end = std::min(count, ranks.size - first);
      transfer(blocks.blocks(all, first, before_end));
      if (before_end < count) transfer(blocks.blocks(all, 0, count - before_end));
    };
    if (destination != has_all) in_ranges(ranks.rank, [&](const Buffer& range) { ranks.send(destination, range); });
    if (ranks.rank != has_all) in_ranges(source, [&](const Buffer& range) { ranks.receive(source, range); });
    ranks.schedule.await();
  }
}

void add_allgather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks) {
  add_allgather(ranks, own, all, blocks, ranks.select(Family::allgather, all.size() / ranks.size));
}

void add_allgather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive) {
  const ScheduleBuilder ranks(schedule, shape);
  if (shape.is_inter()) {
    const std::size_t total = send.size() * shape.size;
    const Buffer ours = shape.rank == 0 && shape.size > 1 ? schedule.scratch(total) : send;
    add_gather(ranks, send, ours, Partition(total, shape.size), 0);
    ranks.swap_between_leaders(ours, receive);
    add_bcast(ranks, receive, 0);
  } else if (receive.size() > 0) {
    add_allgather(ranks, send, receive, Partition(receive.size(), shape.size));
  } else {
    ranks.keep(send, receive);
  }
}

Schedule allgather(Shape shape, const Buffer& send, const Buffer& receive) {
  Schedule schedule;
  add_allgather(schedule, shape, send, receive);
  return schedule;
}

Schedule allgatherv(Shape shape, const Buffer& send, Blocks receive) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  if (shape.is_inter()) {
    allgatherv_across(ranks, send, receive);
    return schedule;
  }
  std::size_t total = 0;
  for (const Buffer& block : receive) total += block.size();
  const Algorithm algorithm = ranks.select(Family::allgather, total / shape.size);
  if (total == 0) {
    ranks.keep(send, {});
  } else if (algorithm == Algorithm::linear) {
    exchange_directly(
        ranks, [&](int) -> const Buffer& { return send; }, [&](int rank) -> const Buffer& { return receive[rank]; });
  } else {
    gather_into(schedule, receive, [&](const Buffer& all, const Partition& blocks) {
      add_allgather(ranks, send, all, blocks, algorithm);
    });
  }
  return schedule;
}

}  // namespace libdpm::comm
