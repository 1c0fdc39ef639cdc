#include "comm/coll/host_map.hpp"

#include <algorithm>

namespace libdpm::comm {

void HostMap::Builder::Host::close_range() {
  if (!patterns.empty() && patterns.back().length == count) {
    Pattern& last = patterns.back();
    if (last.repeats == 1) last.stride = first - last.first;
    if (first == last.first + std::int64_t{last.repeats} * last.stride) {
      ++last.repeats;
      return;
    }
  }
  patterns.push_back({first, count, count, 1, 0});
}

void HostMap::Builder::add(std::uint64_t host_id, int first, int count) {
  Host& host = hosts_[host_id];
  if (host.count > 0 && first == host.first + host.count) {
    host.count += count;
    return;
  }
  if (host.count > 0) host.close_range();
  host.first = first;
  host.count = count;
}

void HostMap::Builder::add(const HostMap& higher_ranks) {
  for (int host = 0; host < higher_ranks.hosts(); ++host) {
    higher_ranks.for_each_range(host, [&](int first, int count) { add(higher_ranks.ids_[host], first, count); });
  }
}

HostMap HostMap::Builder::finish() {
  std::vector<std::pair<int, std::uint64_t>> by_lowest_rank;
  for (auto& [id, host] : hosts_) {
    host.close_range();
    by_lowest_rank.emplace_back(host.patterns.front().first, id);
  }
  std::ranges::sort(by_lowest_rank);

  HostMap map;
  int position = 0;
  for (const auto& [lowest_rank, id] : by_lowest_rank) {
    for (Pattern pattern : hosts_[id].patterns) {
      pattern.position = position;
      map.is_block_placement_ &= pattern.first == position && pattern.repeats == 1;
      position += pattern.length * pattern.repeats;
      map.patterns_.push_back(pattern);
    }
    const int ranks = position - map.positions_.back();
    map.fewest_ranks_ = map.ids_.empty() ? ranks : std::min(ranks, map.fewest_ranks_);
    map.ids_.push_back(id);
    map.positions_.push_back(position);
  }
  hosts_.clear();
  return map;
}

std::span<const HostMap::Pattern> HostMap::patterns_of(int host) const {
  if (patterns_.size() == ids_.size()) return {&patterns_[host], 1};
  const auto from = [&](int start) { return std::ranges::lower_bound(patterns_, start, {}, &Pattern::position); };
  return {from(position(host)), from(position(host + 1))};
}

int HostMap::rank(int host, int index) const {
  const int wanted = position(host) + index;
  if (is_block_placement_) return wanted;
  const Pattern& pattern = *(std::ranges::upper_bound(patterns_, wanted, {}, &Pattern::position) - 1);
  const int offset = wanted - pattern.position;
  return pattern.first + offset / pattern.length * pattern.stride + offset % pattern.length;
}

HostMap::Place HostMap::place_of(int rank) const {
  int found = rank;
  if (!is_block_placement_) {
    const Pattern& pattern = *std::ranges::find_if(patterns_, [&](const Pattern& candidate) {
      const int offset = rank - candidate.first;
      return offset >= 0 && offset / candidate.stride < candidate.repeats &&
             offset % candidate.stride < candidate.length;
    });
    const int offset = rank - pattern.first;
    found = pattern.position + offset / pattern.stride * pattern.length + offset % pattern.stride;
  }
  const int host = static_cast<int>(std::ranges::upper_bound(positions_, found) - positions_.begin()) - 1;
  return {host, found - position(host)};
}

HostMap HostMap::for_subgroup(const Group& whole, const Group& part) const {
  Builder builder;
  for (int host = 0; host < hosts(); ++host) {
    std::vector<Run> members;
    for_each_range(host, [&](int first, int count) { whole.append_slice(first, count, members); });
    std::vector<int> ranks;
    for (const Run& run : members) {
      for (const Run& kept : part.overlap(run)) {
        for (int rank = kept.first; rank < kept.end(); ++rank) ranks.push_back(part.rank_of({kept.job, rank}).value());
      }
    }
    std::ranges::sort(ranks);
    for (const int rank : ranks) builder.add(ids_[host], rank, 1);
  }
  return builder.finish();
}

}  // namespace libdpm::comm
