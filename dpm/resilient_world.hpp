#pragma once

// Each rank of a resilient job is a singleton of its native MPI, so the job's world is a spanning communicator. The
// ranks learn each other's addresses, and of each other's ends, from their process manager.

#include "comm/communicator.hpp"

namespace libdpm::dpm {

/// A resilient rank's part in MPI_Init. It waits for no other rank.
void open_resilient_world();

/// Null until then, and in any other job.
const comm::CommunicatorPtr& resilient_world();

}  // namespace libdpm::dpm
