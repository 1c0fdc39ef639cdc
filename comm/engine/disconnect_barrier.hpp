#pragma once

#include <optional>
#include <set>
#include <vector>

#include "group/group.hpp"

namespace libdpm::comm {

/// The barrier with which the members of a communicator give it up, as a state machine without I/O. It is for
/// ordinary jobs, whose trees cannot lose a member. With members of a resilient job, an Agreement is the barrier.
///
/// Each job's members report up a tree, and the word goes down again. Between the trees' roots it has to complete
/// although any other job may have finalized or died. A few roots simply tell each other. Many report to a coordinator,
/// which is the first that still runs, in four messages for each job:
///
///     job_disconnected -->   <-- release   job_released -->   <-- dismissal
///
/// A root that is released stays until it is dismissed, as it may have to stand in for a coordinator that has ended.
class DisconnectBarrier {
 public:
  enum class Step { subtree_disconnected, all_disconnected, job_disconnected, release, job_released, dismissal };

  struct Notice {
    ProcessName to;
    Step step;
    /// In a dismissal: the jobs that the coordinator has not released because they had ended. One that is only cut off
    /// from the coordinator is dismissed by those that still reach it.
    std::vector<JobId> absent;
  };

  /// This process has no more to do with the communicator.
  void enter(const Group& everyone, ProcessName self);

  /// These may come before enter().
  void hear(ProcessName from, Step step, std::vector<JobId> absent = {});
  void job_ended(JobId job) { ended_.insert(job); }

  /// What to send now.
  std::vector<Notice> advance();

  bool has_heard() const { return children_heard_ > 0 || !disconnected_.empty(); }
  /// Every member has disconnected or ended.
  bool is_complete() const { return stage_ >= Stage::complete; }
  /// Nobody needs this process any more.
  bool is_over() const { return stage_ == Stage::over; }

  /// Whether the step comes only to a root that has entered. If it finds no barrier, that is over, and not yet to come.
  static bool follows_entry(Step step) { return step >= Step::release; }
  /// What a process says to such a step once its barrier is over.
  static std::optional<Step> late_answer(Step step);

 private:
  enum class Stage { outside, gathering, reported, complete, over };

  /// Moves `place` past the roots whose job is among `jobs`, is this one, or has ended. Whether none is left.
  bool have_all_answered(const std::set<JobId>& jobs, std::size_t& place) const;
  void tell_roots(Step step, const std::set<JobId>& spared, std::vector<Notice>& notices) const;
  void take_part(std::vector<Notice>& notices);
  void coordinate(std::vector<Notice>& notices);

  Stage stage_ = Stage::outside;
  JobId own_job_{};
  std::optional<ProcessName> parent_;
  std::vector<ProcessName> children_;
  std::size_t children_heard_ = 0;
  std::set<JobId> ended_;
  bool is_released_ = false;
  bool is_dismissed_ = false;

  // Only at a root.
  /// Of all jobs, this one included.
  std::vector<ProcessName> roots_;
  std::size_t coordinator_ = 0;
  /// The coordinator that has been told how far this root is.
  std::optional<ProcessName> told_;
  std::vector<ProcessName> released_by_;
  std::vector<JobId> absent_;
  std::set<JobId> disconnected_;
  std::set<JobId> released_;
  std::size_t retired_place_ = 0;
  std::size_t released_place_ = 0;
  bool has_sent_releases_ = false;
};

}  // namespace libdpm::comm
