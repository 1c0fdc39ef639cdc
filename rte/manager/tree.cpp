#include "rte/manager/tree.hpp"

#include <sched.h>

#include <filesystem>

#include "rte/system/limits.hpp"

namespace libdpm::rte {
namespace {

int count_processors() {
  cpu_set_t allowed;
  // The call fails on a machine with more processors than a cpu_set_t holds.
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

}  // namespace

Tree::Tree(Loop& its_loop, JobId root, Callback job_gone)
    : loop(its_loop), id(root), processors(count_processors()), reaper(its_loop), job_gone_(std::move(job_gone)) {}

const std::string& Tree::folder() {
  return (folder_ ? *folder_ : folder_.emplace("/dev/shm/dpm-" + to_string(id) + "-")).path();
}

void Tree::require_descriptors() const {
  constexpr std::uint64_t spare = 24;  // the PMIx server's own, and those of the rank that is being started
  std::error_code problem;
  std::uint64_t needed = spare + std::distance(std::filesystem::directory_iterator("/proc/self/fd", problem), {});
  for (const auto& [job_id, job] : jobs_) needed += job->descriptors_due();
  if (!problem && needed <= descriptor_limit()) return;
  fail(Failure::spawn, "the process manager is out of file descriptors: it needs {}, and ulimit -Hn is {}", needed,
       descriptor_limit());
}

PmixServer& Tree::pmix() { return pmix_ ? *pmix_ : pmix_.emplace(loop, folder()); }

Agents& Tree::agents() { return agents_ ? *agents_ : agents_.emplace(loop, reaper, folder()); }

Job& Tree::start(std::unique_ptr<Job> job) {
  Job& added = *job;
  jobs_[added.model().id] = std::move(job);
  added.start();
  return added;
}

void Tree::remove_soon(JobId job) {
  loop.post([this, job] {
    jobs_.erase(job);
    tell_if_idle();
    job_gone_();
  });
}

void Tree::when_idle(Callback idle) {
  awaiting_idle_.push_back(std::move(idle));
  tell_if_idle();
}

void Tree::tell_if_idle() {
  const auto is_parked = [](const auto& entry) { return entry.second->is_parked(); };
  if (awaiting_idle_.empty() || !std::ranges::all_of(jobs_, is_parked)) return;
  for (const Callback& idle : std::exchange(awaiting_idle_, {})) idle();
}

std::vector<Job*> Tree::dependents_of(JobId job) const {
  std::vector<Job*> dependents;
  if (!is_resilient(job)) return dependents;
  for (const auto& [name, other] : jobs_) {
    if (other->depends_on(job)) dependents.push_back(other.get());
  }
  return dependents;
}

void Tree::signal(Job& job, int number) const {
  job.signal(number);
  for (Job* dependent : dependents_of(job.model().id)) {
    if (!dependent->is_parked()) dependent->signal(number);
  }
}

Job* Tree::find(JobId job) const {
  const auto entry = jobs_.find(job);
  return entry == jobs_.end() ? nullptr : entry->second.get();
}

}  // namespace libdpm::rte
