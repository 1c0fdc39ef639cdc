#pragma once

// Each rank of a resilient job is a singleton of its native MPI, so the job's world is a spanning communicator. The
// ranks learn each other's addresses, and of each other's ends, from their process manager.

#include "dpm/runtime.hpp"

namespace libdpm::dpm {

/// A resilient rank's part in MPI_Init, which sets Runtime::resilient_world. It waits for no other rank.
void open_resilient_world(Runtime& runtime, int size);

}  // namespace libdpm::dpm
