#include "comm/coll/direct_exchange.hpp"
#include "comm/coll/hierarchy.hpp"
#include "comm/coll/padding.hpp"

namespace libdpm::comm {
namespace {

/// A pairwise exchange keeps this many messages under way, enough to hide their latency.
constexpr int pairwise_window = 16;

int window_for(Algorithm algorithm) { return algorithm == Algorithm::linear ? INT32_MAX : pairwise_window; }

/// Slot i holds the block that has i ranks to travel, and makes one hop for each bit of i.
void bruck_alltoall(const ScheduleBuilder& ranks, const Buffer& send, const Buffer& receive) {
  Schedule& schedule = ranks.schedule;
  const std::int64_t rank = ranks.rank, size = ranks.size;
  const Partition slots(send.size(), size);
  const Buffer held = schedule.scratch(send.size());
  const Buffer out = schedule.scratch(send.size() / 2), in = schedule.scratch(send.size() / 2);
  schedule.copy(slots.blocks(send, rank, size - rank), slots.blocks(held, 0, size - rank));
  schedule.copy(slots.blocks(send, 0, rank), slots.blocks(held, size - rank, rank));

  for (std::int64_t hop = 1; hop < size; hop *= 2) {
    // The slots that move are every other run of `hop`. The last such run may be cut short.
    const std::int64_t runs = size / (2 * hop), rest = std::max<std::int64_t>(size % (2 * hop) - hop, 0);
    const std::size_t width = slots.size(0, hop);
    const Buffer whole_runs = slots.blocks(held, hop, size - hop), last_run = slots.blocks(held, size - rest, rest);
    schedule.copy_rows(whole_runs, 2 * width, out, width, runs, width);
    schedule.copy(last_run, slots.blocks(out, runs * hop, rest));
    ranks.send(ranks.rank_at(hop), slots.blocks(out, 0, runs * hop + rest));
    ranks.receive(ranks.rank_at(-hop), slots.blocks(in, 0, runs * hop + rest));
    schedule.copy_rows(in, width, whole_runs, 2 * width, runs, width);
    schedule.copy(slots.blocks(in, runs * hop, rest), last_run);
  }

  const Partition blocks(receive.size(), size);
  for (int slot = 0; slot < size; ++slot)
    ranks.keep(slots.block(held, slot), blocks.block(receive, ranks.rank_at(-slot)));
}

/// One message goes from each host to each other, and a host's ranks share that work. Hosts are named by their distance
/// from the caller's, going round. A rank that sends to the host at distance d receives from the one at -d, so at any
/// time all hosts send to different ones.
class NodeAwareAlltoall {
 public:
  NodeAwareAlltoall(const ScheduleBuilder& ranks, std::size_t block_size)
      : ranks_(ranks), levels_(ranks), hosts_(levels_.hosts.hosts()), block_size_(block_size) {}

  void add(const Buffer& send, const Buffer& receive) const {
    Schedule& schedule = ranks_.schedule;
    const ScheduleBuilder& local = levels_.local;
    const Partition sent(send.size(), ranks_.size), received(receive.size(), ranks_.size);
    const Buffer out = schedule.scratch(send.size()), in = schedule.scratch(send.size());
    levels_.for_each_range(levels_.own.host, [&](int first, int count, int position) {
      schedule.copy(sent.blocks(send, first, count), sent.blocks(out, position, count));
    });
    exchange_directly(
        local, [&](int index) { return sent.block(out, index); }, [&](int index) { return sent.block(in, index); });

    // These have a row for each rank of this host.
    const Buffer collected = schedule.scratch(size_of(destinations_of(local.rank)) * local.size);
    const Buffer sorted = schedule.scratch(size_of(sources_of(local.rank)) * local.size);
    const Partition collected_rows(collected.size(), local.size), sorted_rows(sorted.size(), local.size);
    exchange_directly(
        local, [&](int index) { return part_of(out, destinations_of(index)); },
        [&](int index) { return collected_rows.block(collected, index); });
    exchange_between_hosts(collected, sorted);
    exchange_directly(
        local, [&](int index) { return sorted_rows.block(sorted, index); },
        [&](int index) { return part_of(in, sources_of(index)); });

    levels_.for_each_range(levels_.own.host, [&](int first, int count, int position) {
      ranks_.keep(sent.blocks(in, position, count), received.blocks(receive, first, count));
    });
  }

 private:
  struct Distances {
    int first, end;
  };

  int host_at(int distance) const { return (levels_.own.host + distance) % hosts_; }
  EvenRanges duties_on(int host) const { return {hosts_ - 1, levels_.hosts.ranks_on(host)}; }

  Distances destinations_of(int index) const {
    const EvenRanges duties = duties_on(levels_.own.host);
    return {1 + duties.first(index), 1 + duties.first(index + 1)};
  }
  Distances sources_of(int index) const {
    const Distances destinations = destinations_of(index);
    return {hosts_ + 1 - destinations.end, hosts_ + 1 - destinations.first};
  }
  /// The rank on a host that serves the distance.
  int agent(int host, int distance) const { return levels_.hosts.rank(host, duties_on(host).part_of(distance - 1)); }

  /// The bytes of one block for each rank of those hosts.
  std::size_t size_of(Distances range) const {
    const auto ranks_before = [&](int distance) -> std::int64_t {
      const bool has_wrapped = levels_.own.host + distance >= hosts_;
      return levels_.hosts.position(host_at(distance)) + (has_wrapped ? std::int64_t{ranks_.size} : 0);
    };
    return (ranks_before(range.end) - ranks_before(range.first)) * block_size_;
  }
  Buffer part_of(const Buffer& all, Distances range) const {
    return all.slice(size_of({0, range.first}), size_of(range));
  }

  /// A message has a row for each receiving rank, and in it a block from each sending rank.
  void exchange_between_hosts(const Buffer& collected, const Buffer& sorted) const {
    Schedule& schedule = ranks_.schedule;
    const std::size_t locals = levels_.local.size;
    const Distances destinations = destinations_of(levels_.local.rank), sources = sources_of(levels_.local.rank);
    const Buffer out = schedule.scratch(collected.size()), in = schedule.scratch(sorted.size());
    const auto message = [&](const Buffer& all, int first, int distance) {
      return all.slice(size_of({first, distance}) * locals, size_of({distance, distance + 1}) * locals);
    };
    const std::size_t row_size = size_of(destinations);
    for (std::size_t row = 0; row_size > 0 && row < locals; ++row) {
      schedule.copy_rows(collected.slice(row * row_size, row_size), block_size_,
                         out.slice(row * block_size_, out.size() - row * block_size_), locals * block_size_,
                         row_size / block_size_, block_size_);
    }
    for (int distance = destinations.first; distance < destinations.end; ++distance) {
      ranks_.send(agent(host_at(distance), distance), message(out, destinations.first, distance));
      ranks_.receive(agent(host_at(hosts_ - distance), distance), message(in, sources.first, hosts_ - distance));
    }
    for (int distance = sources.first; distance < sources.end; ++distance) {
      const std::size_t offset = size_of({sources.first, distance}), width = size_of({distance, distance + 1});
      schedule.copy_rows(message(in, sources.first, distance), width, sorted.slice(offset, sorted.size() - offset),
                         size_of(sources), locals, width);
    }
  }

  const ScheduleBuilder& ranks_;
  const Hierarchy levels_;
  const int hosts_;
  const std::size_t block_size_;
};

Buffer snapshot(Schedule& schedule, const Buffer& data) {
  Buffer copy = schedule.scratch(data.size());
  schedule.copy(data, copy);
  return copy;
}

void add_alltoall(const ScheduleBuilder& ranks, const Buffer& send, const Buffer& receive) {
  const Algorithm algorithm = ranks.select(Family::alltoall, send.size() / ranks.size);
  if (algorithm == Algorithm::bruck) return bruck_alltoall(ranks, send, receive);
  if (algorithm == Algorithm::node_aware) return NodeAwareAlltoall(ranks, send.size() / ranks.size).add(send, receive);
  const Buffer source = send == receive ? snapshot(ranks.schedule, send) : send;
  const Partition out(send.size(), ranks.size), in(receive.size(), ranks.size);
  exchange_directly(
      ranks, [&](int rank) { return out.block(rank == ranks.rank ? send : source, rank); },
      [&](int rank) { return in.block(receive, rank); }, window_for(algorithm));
}

/// Both ends know which blocks are empty, and skip them.
Schedule direct_alltoallv(Shape shape, Blocks send, Blocks receive) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  const auto in = [&](int rank) -> const Buffer& { return receive[rank]; };
  const auto out = [&](int rank) -> const Buffer& { return send[rank]; };
  if (shape.is_inter()) {
    exchange_across(ranks, shape.remote_size, out, in);
    return schedule;
  }
  std::vector<Buffer> copies;
  for (int peer = 0; peer < shape.size; ++peer) {
    if (peer == shape.rank || send[peer].size() == 0 || send[peer] != receive[peer]) continue;
    if (copies.empty()) copies.assign(send.begin(), send.end());
    copies[peer] = snapshot(schedule, send[peer]);
  }
  if (!copies.empty()) send = copies;
  exchange_directly(ranks, out, in, window_for(ranks.select(Family::alltoallv, SIZE_MAX)));
  return schedule;
}

Schedule padded_alltoallv(Shape shape, Blocks send, Blocks receive, std::size_t slot) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  const Slots out(ranks, send, slot), in(ranks, receive, slot);
  out.copy_in();
  add_alltoall(ranks, out.all(), in.all());
  in.copy_out();
  return schedule;
}

}  // namespace

Schedule alltoall(Shape shape, const Buffer& send, const Buffer& receive) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  if (shape.is_inter()) {
    const Partition out(send.size(), shape.remote_size), in(receive.size(), shape.remote_size);
    exchange_across(
        ranks, shape.remote_size, [&](int rank) { return out.block(send, rank); },
        [&](int rank) { return in.block(receive, rank); });
  } else if (send.size() > 0) {
    add_alltoall(ranks, send, receive);
  }
  return schedule;
}

Schedule alltoallv(Shape shape, Blocks send, Blocks receive) {
  if (!may_pad(shape, Family::alltoallv)) return direct_alltoallv(shape, send, receive);
  auto plan_rest = [shape, in = std::vector(receive.begin(), receive.end())](Blocks out, std::size_t slot) {
    return slot > 0 ? padded_alltoallv(shape, out, in, slot) : direct_alltoallv(shape, out, in);
  };
  return learn_sizes(shape, Family::alltoallv, send, {}, std::move(plan_rest));
}

}  // namespace libdpm::comm
