#include "dpm/polling.hpp"

#include <algorithm>

namespace libdpm::dpm {
namespace {

/// Enough for a child that is about to finish anyway.
constexpr Seconds patience{2};

}  // namespace

bool ParentPolling::is_in_vain(const comm::Communicator& communicator, int source) {
  const std::vector<JobId> senders = source == comm::any
                                         ? communicator.remote_group().jobs()
                                         : std::vector{communicator.membership().everyone.at(source).job};
  if (!std::ranges::includes(parent_jobs_, senders)) return false;
  Deadline unset = never;
  end_of_patience_.compare_exchange_strong(unset, deadline_after(patience));
  return Clock::now() >= end_of_patience_.load();
}

}  // namespace libdpm::dpm
