#include "comm/engine/overlay.hpp"

#include <algorithm>
#include <bit>

#include "comm/coll/tree.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

/// First-hand news is quicker and surer, so this many ranks of a job watch another job however small that is.
constexpr int direct_watchers = 64;

}  // namespace

std::vector<int> ring_neighbours(int place, int size) {
  std::vector<int> places;
  for (std::int64_t distance = 1; distance < size; distance *= 2) {
    places.push_back((place + distance) % size);
    places.push_back((place - distance + size) % size);
  }
  const Tree tree(place, size, 0);
  if (!tree.is_root()) places.push_back(tree.parent);
  for (const Tree::Range& child : tree.children) places.push_back(child.first);
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

int next_hop(int place, int target, int size) {
  const std::int64_t ahead = (std::int64_t{target} - place + size) % size;
  const bool goes_ahead = ahead <= size / 2;
  const std::uint64_t distance = goes_ahead ? ahead : size - ahead;
  const std::int64_t nearest_power = std::bit_floor(distance + distance / 3);
  return (place + (goes_ahead ? nearest_power : size - nearest_power)) % size;
}

int introducer_of(int rank) { return rank - std::bit_floor<unsigned>(rank); }

std::vector<int> introduced_by(int rank, int size) {
  std::vector<int> ranks;
  for (std::int64_t distance = std::bit_ceil<unsigned>(rank + 1); rank + distance < size; distance *= 2) {
    ranks.push_back(rank + distance);
  }
  return ranks;
}

std::optional<ProcessName> member_to_watch(const Group& everyone, ProcessName self, JobId job) {
  const Group own = members_of_job(everyone, self.job);
  const int place = own.rank_of(self).value();
  if (job == self.job) return place == 0 ? std::nullopt : std::optional(own.at(Tree(place, own.size(), 0).parent));
  const Group theirs = members_of_job(everyone, job);
  if (theirs.empty() || (place >= std::max(theirs.size(), direct_watchers) && !is_resilient(self.job))) return {};
  return theirs.at(place % theirs.size());
}

}  // namespace libdpm::comm
