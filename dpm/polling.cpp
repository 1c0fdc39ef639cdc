#include "dpm/polling.hpp"

#include <algorithm>
#include <atomic>

namespace libdpm::dpm {
namespace {

/// Enough for a child that is about to finish anyway.
constexpr Seconds patience{2};

std::vector<JobId> parent_jobs;
std::atomic<Deadline> end_of_patience{never};

}  // namespace

void note_parents(const Group& parents) { parent_jobs = parents.jobs(); }

bool polls_parents_in_vain(const comm::Communicator& communicator, int source) {
  const std::vector<JobId> senders = source == comm::any
                                         ? communicator.remote_group().jobs()
                                         : std::vector{communicator.membership().everyone.at(source).job};
  if (!std::ranges::includes(parent_jobs, senders)) return false;
  Deadline unset = never;
  end_of_patience.compare_exchange_strong(unset, deadline_after(patience));
  return Clock::now() >= end_of_patience.load();
}

}  // namespace libdpm::dpm
