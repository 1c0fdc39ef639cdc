#include "rte/manager/tree.hpp"

#include <sched.h>

namespace libdpm::rte {
namespace {

int count_processors() {
  cpu_set_t allowed;
  // The call fails on a machine with more processors than a cpu_set_t holds.
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

}  // namespace

Tree::Tree(Loop& its_loop, JobId root, Callback job_gone)
    : loop(its_loop),
      id(root),
      processors(count_processors()),
      reaper(its_loop),
      job_gone_(std::move(job_gone)),
      folder_("/dev/shm/dpm-" + to_string(root) + "-") {}

PmixServer& Tree::pmix() { return pmix_ ? *pmix_ : pmix_.emplace(loop, folder()); }

Job& Tree::start(std::unique_ptr<Job> job) {
  Job& added = *job;
  jobs_[added.model().id] = std::move(job);
  added.start();
  return added;
}

void Tree::remove_soon(JobId job) {
  loop.post([this, job] {
    jobs_.erase(job);
    job_gone_();
  });
}

Job* Tree::find(JobId job) const {
  const auto entry = jobs_.find(job);
  return entry == jobs_.end() ? nullptr : entry->second.get();
}

}  // namespace libdpm::rte
