#include "group/group.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "rte/base/error.hpp"

namespace libdpm {
namespace {

ProcessName first_of(const Run& run) { return {run.job, run.first}; }

void append(std::vector<Run>& runs, const Run& run) {
  if (!runs.empty() && runs.back().job == run.job && runs.back().end() == run.first) {
    runs.back().count += run.count;
  } else {
    runs.push_back(run);
  }
}

}  // namespace

Group::Group(std::span<const Run> runs) {
  int total = 0;
  for (const Run& run : runs) {
    if (run.first < 0 || run.count <= 0 || run.count > INT_MAX - std::max(run.first, total)) {
      fail(Failure::group, "a member list has a run of {} ranks from rank {}", run.count, run.first);
    }
    total += run.count;
    append(runs_, run);
  }
  starts_.reserve(runs_.size() + 1);
  for (const Run& run : runs_) starts_.push_back(starts_.back() + run.count);

  by_name_.resize(runs_.size());
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {}, [this](int index) { return first_of(runs_[index]); });
  const auto clash = std::ranges::adjacent_find(by_name_, [this](int left, int right) {
    return runs_[left].job == runs_[right].job && runs_[left].end() > runs_[right].first;
  });
  if (clash != by_name_.end()) fail(Failure::group, "{} appears twice", to_string(first_of(runs_[clash[1]])));
}

Group Group::of(std::span<const ProcessName> members) {
  std::vector<Run> runs;
  for (const ProcessName& member : members) append(runs, {member.job, member.rank, 1});
  return Group(runs);
}

std::size_t Group::run_holding(int rank) const { return std::ranges::upper_bound(starts_, rank) - starts_.begin() - 1; }

std::vector<int>::const_iterator Group::first_run_ending_after(ProcessName name) const {
  return std::ranges::upper_bound(by_name_, name, {}, [this](int index) {
    return ProcessName{runs_[index].job, runs_[index].end()};
  });
}

ProcessName Group::at(int rank) const {
  const std::size_t index = run_holding(rank);
  return {runs_[index].job, runs_[index].first + (rank - starts_[index])};
}

std::optional<int> Group::rank_of(ProcessName name) const {
  const auto index = first_run_ending_after(name);
  if (index == by_name_.end() || first_of(runs_[*index]) > name) return {};
  return starts_[*index] + (name.rank - runs_[*index].first);
}

std::vector<JobId> Group::jobs() const {
  std::vector<JobId> jobs;
  for (const int index : by_name_) {
    if (jobs.empty() || jobs.back() != runs_[index].job) jobs.push_back(runs_[index].job);
  }
  return jobs;
}

void Group::append_slice(int first, int count, std::vector<Run>& runs) const {
  for (std::size_t index = run_holding(first); count > 0; ++index) {
    const int skipped = first - starts_[index];
    const int taken = std::min(count, runs_[index].count - skipped);
    append(runs, {runs_[index].job, runs_[index].first + skipped, taken});
    first += taken;
    count -= taken;
  }
}

std::vector<Run> Group::overlap(Run run) const {
  std::vector<Run> parts;
  for (auto index = first_run_ending_after(first_of(run)); index != by_name_.end(); ++index) {
    const Run& member = runs_[*index];
    if (member.job != run.job || member.first >= run.end()) break;
    const int first = std::max(member.first, run.first);
    append(parts, {run.job, first, std::min(member.end(), run.end()) - first});
  }
  return parts;
}

}  // namespace libdpm
