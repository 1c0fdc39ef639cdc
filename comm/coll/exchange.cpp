// Collectives in which every rank hears from every other, or from its neighbours.

#include "comm/coll/team.hpp"

namespace libdpm::comm {
namespace {

/// Bruck's all-to-all forwards each block about log(N) / 2 times, which pays only for many small ones.
constexpr int forwarding_ranks = 16;
constexpr std::size_t forwarding_block_size = 256;

/// `send` and `receive` give the block for a rank. Each rank starts with its successor, so that none is everyone's
/// first. Both ends know which blocks are empty, and skip them.
void exchange_directly(Team& team, Shape shape, auto send, auto receive) {
  const int peers = shape.peers(), first = shape.is_inter() ? 0 : 1;
  const std::int64_t rank = shape.rank;
  for (int distance = first; distance < peers; ++distance) {
    const int to = (rank + distance) % peers;
    if (const Buffer& block = send(to); block.size() > 0) team.send_across(to, block);
  }
  for (int distance = first; distance < peers; ++distance) {
    const int from = (rank + peers - distance) % peers;
    if (const Buffer& block = receive(from); block.size() > 0) team.receive_across(from, block);
  }
  if (!shape.is_inter()) team.keep(send(shape.rank), receive(shape.rank));
}

/// Bruck's algorithm. Slot i holds the block that has i ranks to travel, and makes one hop for each bit of i.
void exchange_by_forwarding(Team& team, const Buffer& send, const Buffer& receive) {
  Schedule& schedule = team.schedule;
  const std::int64_t rank = team.rank, size = team.size;
  const Partition slots(send.size(), size);
  const Buffer held = schedule.scratch(send.size());
  const Buffer out = schedule.scratch(send.size() / 2), in = schedule.scratch(send.size() / 2);
  schedule.copy(slots.blocks(send, rank, size - rank), slots.blocks(held, 0, size - rank));
  schedule.copy(slots.blocks(send, 0, rank), slots.blocks(held, size - rank, rank));

  for (std::int64_t hop = 1; hop < size; hop *= 2) {
    const auto for_moving_slots = [&](const Buffer& message, auto action) {
      int packed = 0;
      for (std::int64_t first = hop; first < size; first += 2 * hop) {
        const int count = std::min(hop, size - first);
        action(slots.blocks(held, first, count), slots.blocks(message, packed, count));
        packed += count;
      }
      return packed;
    };
    const int moving = for_moving_slots(out, [&](const Buffer& run, const Buffer& part) { schedule.copy(run, part); });
    team.send((rank + hop) % size, slots.blocks(out, 0, moving));
    team.receive((rank - hop + size) % size, slots.blocks(in, 0, moving));
    for_moving_slots(in, [&](const Buffer& run, const Buffer& part) { schedule.copy(part, run); });
  }

  const Partition blocks(receive.size(), size);
  for (int slot = 0; slot < size; ++slot) {
    team.keep(slots.block(held, slot), blocks.block(receive, (rank - slot + size) % size));
  }
}

Buffer snapshot(Schedule& schedule, const Buffer& data) {
  Buffer copy = schedule.scratch(data.size());
  schedule.copy(data, copy);
  return copy;
}

}  // namespace

Schedule barrier(Shape shape) {
  Schedule schedule;
  if (shape.is_inter()) {
    add_allgather(schedule, shape, {}, {});
    return schedule;
  }
  // Dissemination: after each round, a rank has heard from twice as many.
  Team team(schedule, shape);
  for (std::int64_t distance = 1; distance < shape.size; distance *= 2) {
    team.send((shape.rank + distance) % shape.size, {});
    team.receive((shape.rank - distance + shape.size) % shape.size, {});
    schedule.await();
  }
  return schedule;
}

void add_allgather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive) {
  Team team(schedule, shape);
  if (shape.is_inter()) {
    const std::size_t total = send.size() * shape.size;
    const Buffer ours = shape.rank == 0 && shape.size > 1 ? schedule.scratch(total) : send;
    team.gather(send, ours, Partition(total, shape.size), 0);
    team.swap_between_leaders(ours, receive);
    return team.bcast(receive, 0);
  }
  const Partition partition(receive.size(), shape.size);
  team.keep(send, partition.block(receive, shape.rank));
  team.allgather(receive, partition);
}

Schedule allgather(Shape shape, const Buffer& send, const Buffer& receive) {
  Schedule schedule;
  add_allgather(schedule, shape, send, receive);
  return schedule;
}

Schedule allgatherv(Shape shape, const Buffer& send, Blocks receive) {
  Schedule schedule;
  Team team(schedule, shape);
  if (std::max(shape.size, shape.remote_size) <= 4) {
    exchange_directly(
        team, shape, [&](int) { return send; }, [&](int rank) { return receive[rank]; });
    return schedule;
  }
  const Partition partition(receive);
  const Buffer all = schedule.scratch(partition.size(0, shape.peers()));
  if (shape.is_inter()) {
    // Only the other group knows the sizes of this one's blocks, so its leader collects them.
    team.send_across(0, send);
    for (int peer = 0; shape.rank == 0 && peer < shape.remote_size; ++peer) {
      team.receive_across(peer, partition.block(all, peer));
    }
    team.bcast(all, 0);
  } else {
    team.keep(send, partition.block(all, shape.rank));
    team.allgather(all, partition);
  }
  for (int peer = 0; peer < shape.peers(); ++peer) schedule.copy(partition.block(all, peer), receive[peer]);
  return schedule;
}

Schedule alltoall(Shape shape, const Buffer& send, const Buffer& receive) {
  Schedule schedule;
  Team team(schedule, shape);
  if (!shape.is_inter() && shape.size >= forwarding_ranks && send.size() <= forwarding_block_size * shape.size) {
    exchange_by_forwarding(team, send, receive);
    return schedule;
  }
  const Buffer source = send == receive ? snapshot(schedule, send) : send;
  const Partition out(send.size(), shape.peers()), in(receive.size(), shape.peers());
  exchange_directly(
      team, shape, [&](int rank) { return out.block(source, rank); },
      [&](int rank) { return in.block(receive, rank); });
  return schedule;
}

Schedule alltoallv(Shape shape, Blocks send, Blocks receive) {
  Schedule schedule;
  Team team(schedule, shape);
  std::vector<Buffer> source(send.begin(), send.end());
  for (int peer = 0; peer < shape.peers(); ++peer) {
    if (send[peer] == receive[peer] && send[peer].size() > 0) source[peer] = snapshot(schedule, send[peer]);
  }
  exchange_directly(
      team, shape, [&](int rank) { return source[rank]; }, [&](int rank) { return receive[rank]; });
  return schedule;
}

Schedule neighbor_exchange(const Neighbors& neighbors, Blocks send, Blocks receive) {
  Schedule schedule;
  const auto add = [&](Transfer::Direction direction, int rank, const Buffer& block) {
    if (rank != MPI_PROC_NULL) schedule.add(direction, false, rank, block);
  };
  for (std::size_t index = 0; index < receive.size(); ++index) {
    // In a ring of one or two, both neighbours are one rank. What it sends first goes down, and so comes from above.
    const std::size_t edge = neighbors.cartesian ? index ^ 1 : index;
    add(Transfer::Direction::receive, neighbors.sources[edge], receive[edge]);
  }
  for (std::size_t edge = 0; edge < send.size(); ++edge) {
    add(Transfer::Direction::send, neighbors.destinations[edge], send[edge]);
  }
  return schedule;
}

}  // namespace libdpm::comm
