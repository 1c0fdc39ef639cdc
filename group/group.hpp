#pragma once

#include <optional>
#include <span>
#include <vector>

#include "rte/base/process_name.hpp"

namespace libdpm {

/// Consecutive ranks of one job.
struct Run {
  JobId job{};
  std::int32_t first = 0;
  std::int32_t count = 0;

  std::int32_t end() const { return first + count; }

  bool operator==(const Run&) const = default;
  void serialize(auto& archive) { archive(job, first, count); }
};

/// An ordered set of processes. It is stored as runs, so a whole job costs the same whatever its size, and a
/// look-up in either direction takes time logarithmic in the number of runs.
class Group {
 public:
  Group() = default;

  /// Throws an Error if a run is empty or out of range, or if a process appears twice.
  explicit Group(std::span<const Run> runs);
  explicit Group(Run run) : Group(std::span(&run, 1)) {}
  static Group of(std::span<const ProcessName> members);

  int size() const { return starts_.back(); }
  bool empty() const { return runs_.empty(); }

  /// As few as possible, so equal groups have equal runs.
  const std::vector<Run>& runs() const { return runs_; }

  /// The rank is in range.
  ProcessName at(int rank) const;
  std::optional<int> rank_of(ProcessName name) const;

  /// Each once, in ascending order.
  std::vector<JobId> jobs() const;

  /// The `count` members from rank `first` on, appended to `runs`.
  void append_slice(int first, int count, std::vector<Run>& runs) const;

  /// The parts of `run` that are members, in ascending order.
  std::vector<Run> overlap(Run run) const;

  /// The same members in the same order.
  bool operator==(const Group& other) const { return runs_ == other.runs_; }

 private:
  std::size_t run_holding(int rank) const;
  std::vector<int>::const_iterator first_run_ending_after(ProcessName name) const;

  std::vector<Run> runs_;
  /// The rank at which each run starts, and then the size.
  std::vector<int> starts_{0};
  /// Indices of the runs, sorted by job and first rank.
  std::vector<int> by_name_;
};

}  // namespace libdpm
