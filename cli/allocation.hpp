#pragma once

// What `dpm doctor` says of hosts and slots. Both throw an Error if they cannot tell.

#include <string>

namespace libdpm::cli {

/// The hosts that a job started from this environment could spawn on, and where they come from.
std::string describe_allocation();

/// What each tree of jobs with a process manager on this host holds, and of which allocation.
std::string describe_taken_slots();

}  // namespace libdpm::cli
