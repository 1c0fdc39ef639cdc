#include "comm/coll/accumulator.hpp"
#include "comm/coll/butterfly.hpp"
#include "comm/coll/lanes.hpp"
#include "comm/coll/stages.hpp"

namespace libdpm::comm {
namespace {

/// Recursive halving in one lane or several. Each chunk is made of the shares of a range of ranks. The node that is
/// left with it sends it to the first of those, which hands the shares out.
class Halving {
 public:
  Halving(const ScheduleBuilder& all, const Partition& shares, int lanes, int ranks_in_lane)
      : all_(all), shares_(shares), butterfly_(ranks_in_lane), owners_{all.size, lanes * butterfly_.nodes} {}

  Partition pieces() const {
    const int nodes = butterfly_.nodes;
    return {static_cast<int>(owners_.parts / nodes), [&](int lane) { return size_of(lane * nodes, nodes); }};
  }

  /// For the ranks of a lane.
  void halve(const ScheduleBuilder& ranks, int lane, const Buffer& input, const Buffer& work) {
    const int first = lane * butterfly_.nodes;
    const Partition chunks(butterfly_.nodes, [&](int chunk) { return size_of(first + chunk, 1); });
    butterfly_.halve(ranks, input, work, chunks);
    if (butterfly_.sits_out(ranks.rank)) return;
    const int chunk = butterfly_.last_chunk(butterfly_.node_of(ranks.rank));
    held_ = chunks.block(work, chunk);
    if (const int owner = owners_.first(first + chunk); owner != all_.rank) all_.send(owner, held_);
  }

  /// For all ranks. `member(lane, rank)` gives a lane's ranks.
  void deliver(auto member, const Buffer& result) const {
    const int chunk = owners_.part_of(all_.rank), first = owners_.first(chunk), count = owners_.count(chunk);
    if (all_.rank != first) {
      all_.receive(first, result);
      return all_.schedule.await();
    }
    const int node = butterfly_.last_chunk(chunk % butterfly_.nodes);
    const int holder = member(chunk / butterfly_.nodes, butterfly_.rank_of(node));
    const Buffer ours = holder == first ? held_ : count == 1 ? result : all_.schedule.scratch(size_of(chunk, 1));
    if (holder != first) all_.receive(holder, ours);
    all_.schedule.await();
    for (int rank = first + 1; rank < first + count; ++rank) all_.send(rank, shares_.blocks(ours, rank, 1, first));
    all_.keep(shares_.blocks(ours, first, 1, first), result);
  }

 private:
  std::size_t size_of(int chunk, int count) const {
    return shares_.offset(owners_.first(chunk + count)) - shares_.offset(owners_.first(chunk));
  }

  const ScheduleBuilder& all_;
  const Partition& shares_;
  const Butterfly butterfly_;
  const EvenRanges owners_;
  Buffer held_;
};

void reduce_scatter_by_halving(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                               const Partition& shares) {
  Halving halving(ranks, shares, 1, ranks.size);
  halving.halve(ranks, 0, input, ranks.schedule.scratch(Butterfly(ranks.size).sits_out(ranks.rank) ? 0 : input.size()));
  halving.deliver([](int, int rank) { return rank; }, result);
}

void multi_leader_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                                 const Partition& shares) {
  Halving halving(ranks, shares, Lanes::count_for(ranks, input.size()), ranks.hosts().hosts());
  const Lanes lanes(ranks, halving.pieces());
  const Buffer piece = ranks.schedule.scratch(lanes.is_leader() ? lanes.pieces.size(lanes.lane, 1) : 0);
  lanes.reduce_to_leaders(input, piece);
  if (lanes.is_leader()) halving.halve(lanes.leaders, lanes.lane, piece, piece);
  halving.deliver([&](int lane, int host) { return lanes.leader(lane, host); }, result);
}

void reduce_and_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                        const Partition& shares) {
  const Buffer all = ranks.schedule.scratch(ranks.rank == 0 ? input.size() : 0);
  add_reduce(ranks, input, all, 0);
  add_scatter(ranks, all, result, shares, 0);
}

}  // namespace

void add_pairwise_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                                 const Partition& shares) {
  for (int distance = 1; distance < ranks.size; ++distance) {
    const int to = ranks.rank_at(distance);
    if (const Buffer share = shares.block(input, to); share.size() > 0) ranks.send(to, share);
  }
  combine_from_all(ranks, shares.block(input, ranks.rank), result);
}

// A share starts at the rank after its owner, and gains an operand at each rank on its way round.
void add_ring_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                             const Partition& shares) {
  std::size_t largest = 0;
  for (int rank = 0; rank < ranks.size; ++rank) largest = std::max(largest, shares.size(rank, 1));
  const Buffer room = ranks.schedule.scratch(2 * largest);
  Buffer leaving = shares.block(input, ranks.rank_at(-1));
  for (int step = 2; step <= ranks.size; ++step) {
    const Buffer own = shares.block(input, ranks.rank_at(-step));
    const Buffer arriving = room.slice(step % 2 * largest, own.size());
    ranks.send(ranks.rank_at(1), leaving);
    ranks.receive(ranks.rank_at(-1), arriving);
    leaving = step == ranks.size ? result : arriving;
    ranks.schedule.reduce(own, arriving, leaving);
  }
}

void add_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                        const Partition& shares) {
  if (ranks.size == 1) return ranks.schedule.copy(input, result);
  switch (ranks.select(Family::reduce_scatter, input.size())) {
    case Algorithm::ring:
      return add_ring_reduce_scatter(ranks, input, result, shares);
    case Algorithm::recursive_halving:
      return reduce_scatter_by_halving(ranks, input, result, shares);
    case Algorithm::through_root:
      return reduce_and_scatter(ranks, input, result, shares);
    case Algorithm::multi_leader:
      return multi_leader_reduce_scatter(ranks, input, result, shares);
    default:
      return add_pairwise_reduce_scatter(ranks, input, result, shares);
  }
}

}  // namespace libdpm::comm
