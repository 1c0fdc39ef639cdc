#include "group/algebra.hpp"

#include "rte/base/error.hpp"

namespace libdpm {
namespace {

void check_rank(const Group& group, std::int64_t rank) {
  if (rank < 0 || rank >= group.size()) fail(Failure::rank, "rank {} is not in a group of {}", rank, group.size());
}

void append_range(const Group& group, RankRange range, std::vector<Run>& runs) {
  const std::int64_t span = std::int64_t{range.last} - range.first;
  if (range.stride == 0 || span * range.stride < 0) {
    fail(Failure::argument, "a stride of {} does not lead from rank {} to {}", range.stride, range.first, range.last);
  }
  const std::int64_t steps = span / range.stride;
  check_rank(group, range.first);
  check_rank(group, range.first + steps * range.stride);
  if (range.stride == 1) return group.append_slice(range.first, steps + 1, runs);
  for (int step = 0; step <= steps; ++step) group.append_slice(range.first + step * range.stride, 1, runs);
}

Group from_selection(const std::vector<Run>& runs) {
  try {
    return Group(runs);
  } catch (const Error& error) {
    fail(Failure::rank, "the ranks must be distinct, but {}", error.what());
  }
}

}  // namespace

Group unite(const Group& first, const Group& second) { return concatenate(first, subtract(second, first)); }

Group intersect(const Group& first, const Group& second) {
  std::vector<Run> runs;
  for (const Run& run : first.runs()) {
    for (const Run& shared : second.overlap(run)) runs.push_back(shared);
  }
  return Group(runs);
}

Group subtract(const Group& first, const Group& second) {
  std::vector<Run> runs;
  for (const Run& run : first.runs()) {
    int next = run.first;
    for (const Run& shared : second.overlap(run)) {
      if (shared.first > next) runs.push_back({run.job, next, shared.first - next});
      next = shared.end();
    }
    if (next < run.end()) runs.push_back({run.job, next, run.end() - next});
  }
  return Group(runs);
}

Group concatenate(const Group& first, const Group& second) {
  std::vector<Run> runs = first.runs();
  runs.insert(runs.end(), second.runs().begin(), second.runs().end());
  return Group(runs);
}

bool is_subset(const Group& part, const Group& whole) { return subtract(part, whole).empty(); }

Group members_of_job(const Group& group, JobId job) {
  std::vector<Run> runs = group.runs();
  std::erase_if(runs, [job](const Run& run) { return run.job != job; });
  return Group(runs);
}

Group select(const Group& group, std::span<const int> ranks) {
  std::vector<Run> runs;
  for (const int rank : ranks) append_range(group, {rank, rank, 1}, runs);
  return from_selection(runs);
}

Group select(const Group& group, std::span<const RankRange> ranges) {
  std::vector<Run> runs;
  for (const RankRange& range : ranges) append_range(group, range, runs);
  return from_selection(runs);
}

}  // namespace libdpm
