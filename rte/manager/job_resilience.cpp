// What differs in a resilient job: its ranks end one by one, and its descendants may take their places.

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/manager/tree.hpp"

namespace libdpm::rte {
namespace {

/// Ranks hear of a death at once. That others have finalized they hear in batches, or the end of a job would take a
/// number of messages that is the square of its size.
Seconds batching_time(int job_size) { return Seconds(0.005 + 2e-4 * job_size); }

}  // namespace

void Job::serve(int rank, const membership::Request& request) {
  const int other = std::visit([](const auto& specific) { return specific.rank; }, request);
  if (!is_resilient() || !model_.has_rank(other)) libdpm::fail(Failure::other, "it asks about no rank of its job");
  std::visit(Overloaded{[&](const membership::LookUp&) { membership_.look_up(rank, other); },
                        [&](const membership::Unreachable& report) { rank_is_unreachable(rank, report); }},
             request);
}

void Job::rank_is_unreachable(int reporter, const membership::Unreachable& report) {
  // Of two ranks that report each other, one stays.
  if (membership_.has_ended(reporter) || membership_.has_ended(report.rank)) return;
  // Until the rank's end is heard of from there, its whole host may be gone.
  tree_.ledger.set_reachable(status_.ranks[report.rank].host, false);
  starter_->kill(report.rank);
  rank_died(report.rank, fmt::format("is ended, as rank {} cannot reach it ({})", reporter, report.cause),
            128 + SIGKILL);
}

void Job::rank_vanished(int rank, const std::string& cause) {
  if (!has_waiting_parent() || status_.ranks[rank].arrived) rank_died(rank, "is lost: " + cause, 128 + SIGKILL);
}

void Job::judge_resilient_exit(int rank, int wait_status) {
  // Before the others hear of it, since they may spawn a replacement.
  tree_.ledger.release_rank(placement_, rank);
  const bool has_joined = status_.ranks[rank].joined;
  const int code = exit_code_of(wait_status);
  if (left_[rank] && WIFEXITED(wait_status)) return count_survivor(code);
  if (left_[rank]) return report_death(rank, describe_wait_status(wait_status) + " after finalizing", code);
  if (!has_joined && code == 0) {
    // It may be no MPI program at all.
    count_survivor(0);
    membership_.end({rank, true, "it exited with status 0 before MPI_Init"});
    return membership_.spread_ends();
  }
  const char* circumstance = !has_joined ? " before MPI_Init" : WIFEXITED(wait_status) ? " without finalizing" : "";
  rank_died(rank, describe_wait_status(wait_status) + circumstance, std::max(code, 1));
}

void Job::rank_died(int rank, const std::string& how, int exit_code) {
  if (status_.failure || !membership_.end({rank, true, "it " + how})) return;
  membership_.spread_ends();
  report_death(rank, how, exit_code);
}

void Job::report_death(int rank, const std::string& how, int exit_code) {
  const std::string death = describe(rank) + " " + how;
  if (!first_death_) first_death_ = {death, exit_code};
  write_text((*streams_)[STDERR_FILENO], fmt::format("libdpm: in resilient job {}, {}\n", to_string(model_.id), death));
}

void Job::rank_finalized(int rank) {
  tree_.ledger.release_rank(placement_, rank);
  if (!membership_.end({rank}) || std::exchange(is_spreading_due_, true)) return;
  spreading_.start(batching_time(model_.size()), [this] {
    is_spreading_due_ = false;
    membership_.spread_ends();
  });
}

void Job::count_survivor(int exit_code) {
  has_survivor_ = true;
  if (status_.exit_code == 0 && !status_.failure) status_.exit_code = exit_code;
}

void Job::settle_outcome() {
  if (status_.failure || has_survivor_ || !first_death_) return;
  status_.failure = Error(Failure::spawn, "no rank has survived; first, " + first_death_->first);
  status_.exit_code = first_death_->second;
}

std::vector<JobId> Job::find_ancestors() const {
  if (!order_.parent || !libdpm::is_resilient(order_.parent->job) || order_.spec.detached) return {};
  std::vector<JobId> ancestors;
  if (const Job* parent = tree_.find(order_.parent->job)) {
    std::ranges::copy_if(parent->ancestors_, std::back_inserter(ancestors),
                         [this](JobId ancestor) { return tree_.find(ancestor) != nullptr; });
  }
  ancestors.push_back(order_.parent->job);
  return ancestors;
}

bool Job::depends_on(JobId job) const { return std::ranges::count(ancestors_, job) > 0; }

/// `dpm run` goes on passing signals to the replacements, and exits with their status, when all its own ranks are dead.
bool Job::must_outlast_dependents() const { return order_.spec.is_root && !tree_.dependents_of(model_.id).empty(); }

void Job::release() {
  tree_.ledger.release(placement_.lease);
  for (Job* dependent : tree_.dependents_of(model_.id)) {
    std::erase_if(dependent->ancestors_, [this](JobId ancestor) { return depends_on(ancestor); });
  }
  leave_ancestors();
}

void Job::leave_ancestors() {
  for (const JobId id : std::exchange(ancestors_, {})) {
    Job* ancestor = tree_.find(id);
    if (ancestor == nullptr || !ancestor->order_.spec.is_root) continue;
    if (status_.ended && is_resilient() && has_survivor_ && !status_.failure)
      ancestor->count_survivor(status_.exit_code);
    if (ancestor->is_outlasting_) ancestor->conclude();
  }
}

}  // namespace libdpm::rte
