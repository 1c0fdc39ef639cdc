#include "comm/coll/butterfly.hpp"
#include "comm/coll/direct_exchange.hpp"
#include "comm/coll/lanes.hpp"
#include "comm/coll/stages.hpp"

namespace libdpm::comm {
namespace {

/// Each rank passes the result so far to the next, segment by segment. Nothing moves or computes less.
void scan_along_chain(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind) {
  Schedule& schedule = ranks.schedule;
  const bool is_inclusive = kind == Scan::inclusive, is_last = ranks.rank == ranks.size - 1;
  // Between two ranks, an exclusive scan is one message.
  const int depth = ranks.size - (is_inclusive ? 1 : 2);
  const Partition segments = ranks.segments_for(input.size(), depth, schedule.reduction().item_size());
  if (ranks.rank == 0) {
    for (int segment = 0; segment < segments.count(); ++segment) ranks.send(1, segments.block(input, segment));
    if (is_inclusive) schedule.copy_meanwhile(input, result);
    return schedule.await();
  }
  const bool computes = is_inclusive || !is_last, needs_spare = computes && input == result;
  const Buffer spare = schedule.scratch(needs_spare ? segments.size(0, 1) : 0);
  const Buffer for_next = schedule.scratch(computes && !is_inclusive ? segments.size(0, 1) : 0);
  for (int segment = 0; segment < segments.count(); ++segment) {
    const Buffer target = segments.block(result, segment);
    const Buffer before = needs_spare ? spare.slice(0, target.size()) : target;
    ranks.receive(ranks.rank - 1, before);
    if (!computes) continue;
    const Buffer through_own = is_inclusive ? target : for_next.slice(0, target.size());
    schedule.reduce(before, segments.block(input, segment), through_own);
    if (!is_inclusive) schedule.copy(before, target);
    if (!is_last) ranks.send(ranks.rank + 1, through_own);
  }
  schedule.await();
}

void scan_by_doubling(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind) {
  Schedule& schedule = ranks.schedule;
  const int rank = ranks.rank, first = kind == Scan::inclusive ? 0 : 1;
  Buffer partial = input, spare;
  const auto room = [&] {
    if (partial == result && spare.size() == 0) spare = schedule.scratch(input.size());
    return partial == result ? spare : result;
  };
  if (kind == Scan::exclusive) {
    // An exclusive scan is an inclusive one of the operands moved up by one rank.
    if (rank + 1 < ranks.size) ranks.send(rank + 1, input);
    if (rank == 0) return schedule.await();
    const Buffer incoming = room();
    ranks.receive(rank - 1, incoming);
    schedule.copy(incoming, partial = result);
  }
  for (std::int64_t distance = 1; distance < ranks.size - first; distance *= 2) {
    if (rank + distance < ranks.size) ranks.send(rank + distance, partial);
    if (rank - distance < first) continue;
    const Buffer incoming = room();
    ranks.receive(rank - distance, incoming);
    schedule.reduce(incoming, partial, result);
    partial = result;
  }
  ranks.keep(partial, result);
}

/// An exclusive scan among the nodes of a butterfly. On the way up it halves, and remembers at each level what the
/// lower of the two ranges of nodes has combined. On the way down, `before` holds what the nodes below both ranges
/// have, and the upper range joins to that what it remembered. Node 0 has nothing before it.
void exscan_among_nodes(const ScheduleBuilder& ranks, const Butterfly& butterfly, const Buffer& input,
                        const Buffer& before) {
  Schedule& schedule = ranks.schedule;
  const Partition chunks = even_shares(ranks, input.size(), butterfly.nodes);
  const int node = butterfly.node_of(ranks.rank);
  std::vector<Buffer> lower_sums;
  Buffer sum = input;
  for (int bit = 1; bit < butterfly.nodes; bit *= 2) {
    const bool is_upper = (node & bit) != 0;
    const std::size_t cut = butterfly.part(input, chunks, node & ~bit, 2 * bit).size();
    const Buffer low = sum.slice(0, cut), high = sum.slice(cut, sum.size() - cut), &kept = is_upper ? high : low;
    const Buffer incoming = schedule.scratch(kept.size());
    const int partner = butterfly.rank_of(node ^ bit);
    ranks.send(partner, is_upper ? low : high);
    ranks.receive(partner, incoming);
    schedule.await();
    lower_sums.push_back(is_upper ? incoming : kept);
    if (2 * bit == butterfly.nodes) break;
    sum = is_upper ? schedule.scratch(kept.size()) : incoming;
    schedule.reduce(lower_sums.back(), is_upper ? kept : incoming, sum);
  }
  const Buffer spare = schedule.scratch(lower_sums.front().size());
  for (int bit = butterfly.nodes / 2; bit > 0; bit /= 2, lower_sums.pop_back()) {
    const bool is_upper = (node & bit) != 0, has_before = node >= 2 * bit;
    const int partner = butterfly.rank_of(node ^ bit);
    const Buffer kept = butterfly.part(before, chunks, node, 2 * bit);
    const Buffer for_upper = has_before ? spare.slice(0, kept.size()) : lower_sums.back();
    if (has_before && !is_upper) schedule.reduce(kept, lower_sums.back(), for_upper);
    if (has_before || !is_upper) ranks.send(partner, is_upper ? kept : for_upper);
    if (has_before || is_upper) ranks.receive(partner, butterfly.part(before, chunks, node ^ bit, 2 * bit));
    if (is_upper) has_before ? schedule.reduce(kept, lower_sums.back(), kept) : schedule.copy(for_upper, kept);
    schedule.await();
  }
}

void scan_by_halving(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind) {
  Schedule& schedule = ranks.schedule;
  const Butterfly butterfly(ranks.size);
  const int rank = ranks.rank;
  const Buffer before = input == result || rank == 0 ? schedule.scratch(input.size()) : result;
  if (butterfly.sits_out(rank)) {
    ranks.send(rank + 1, input);
    if (rank > 0) ranks.receive(rank + 1, before);
  } else if (butterfly.acts_for_two(rank)) {
    const Buffer theirs = schedule.scratch(input.size()), both = schedule.scratch(input.size());
    ranks.receive(rank - 1, theirs);
    schedule.reduce(theirs, input, both);
    exscan_among_nodes(ranks, butterfly, both, before);
    if (rank > 1) ranks.send(rank - 1, before);
    rank > 1 ? schedule.reduce(before, theirs, before) : schedule.copy(theirs, before);
  } else {
    exscan_among_nodes(ranks, butterfly, input, before);
  }
  schedule.await();
  if (kind == Scan::inclusive) rank > 0 ? schedule.reduce(before, input, result) : schedule.copy(input, result);
  if (kind == Scan::exclusive && rank > 0) schedule.copy(before, result);
}

/// Each host scans its own operands. Its last rank then has the host's total, and learns what the hosts before it have.
void node_aware_scan(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind) {
  Schedule& schedule = ranks.schedule;
  const Hierarchy levels(ranks);
  const ScheduleBuilder& local = levels.local;
  const int last = local.size - 1;
  const bool has_local_result = kind == Scan::inclusive || local.rank > 0;
  const Buffer within = schedule.scratch(input.size()), before = schedule.scratch(input.size());
  add_scan(local, input, within, kind);
  if (local.rank == last) {
    const ScheduleBuilder last_ranks = ranks.subset(levels.own.host, levels.hosts.hosts(), Locality::network,
                                                    [&](int host) { return levels.hosts.position(host + 1) - 1; });
    const bool lacks_own = kind == Scan::exclusive && has_local_result;
    if (lacks_own) schedule.reduce(within, input, before);
    add_scan(last_ranks, lacks_own ? before : has_local_result ? within : input, before, Scan::exclusive);
  }
  if (levels.own.host > 0) {
    add_bcast(local, before, last);
    has_local_result ? schedule.reduce(before, within, result) : schedule.copy(before, result);
  } else if (has_local_result) {
    schedule.copy(within, result);
  }
}

/// Each rank takes one share of all its host's operands, scans those, and sends the results back to their ranks. In
/// between, the leaders find what the hosts before have.
void multi_leader_scan(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind) {
  Schedule& schedule = ranks.schedule;
  const Lanes lanes(ranks, even_shares(ranks, input.size(), Lanes::count_for(ranks, input.size())));
  const ScheduleBuilder& local = lanes.levels.local;
  const Partition& shares = lanes.local_shares;
  const std::size_t share = shares.size(local.rank, 1);
  // Row 0 is for the hosts before, and row i + 1 for the ranks up to i.
  const Buffer rows = schedule.scratch((local.size + 1) * share);
  const auto row = [&](int index) { return rows.slice(index * share, share); };
  exchange_directly(
      local, [&](int index) { return shares.block(input, index); }, [&](int index) { return row(index + 1); });
  for (int index = 1; index < local.size; ++index) schedule.reduce(row(index), row(index + 1), row(index + 1));

  const Buffer piece = schedule.scratch(lanes.is_leader() ? lanes.pieces.size(lanes.lane, 1) : 0);
  add_linear_gather(lanes.builder, row(local.size), piece, lanes.team_shares, 0);
  const Buffer before = schedule.scratch(piece.size());
  if (lanes.is_leader()) add_scan(lanes.leaders, piece, before, Scan::exclusive);
  const int own = kind == Scan::inclusive ? 1 : 0;
  const bool has_before = lanes.levels.own.host > 0;
  if (has_before) add_linear_scatter(lanes.builder, before, row(0), lanes.team_shares, 0);
  for (int index = 1; has_before && index < local.size + own; ++index) schedule.reduce(row(0), row(index), row(index));

  const auto has_result = [&](int index) { return has_before || index + own > 0; };
  exchange_directly(
      local, [&](int index) { return has_result(index) ? row(index + own) : Buffer(); },
      [&](int index) { return has_result(local.rank) ? shares.block(result, index) : Buffer(); });
}

}  // namespace

void add_scan(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind) {
  if (ranks.size == 1) return kind == Scan::inclusive ? ranks.schedule.copy(input, result) : ranks.schedule.await();
  switch (ranks.select(Family::scan, input.size())) {
    case Algorithm::chain:
      return scan_along_chain(ranks, input, result, kind);
    case Algorithm::recursive_halving:
      return scan_by_halving(ranks, input, result, kind);
    case Algorithm::node_aware:
      return node_aware_scan(ranks, input, result, kind);
    case Algorithm::multi_leader:
      return multi_leader_scan(ranks, input, result, kind);
    default:
      return scan_by_doubling(ranks, input, result, kind);
  }
}

}  // namespace libdpm::comm
