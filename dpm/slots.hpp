#pragma once

// A job's part in the count of slots, which its process manager keeps.

#include "dpm/runtime.hpp"

namespace libdpm::dpm {

/// Part of MPI_Init, and collective over the world: gives all ranks one view of the hosts that mpiexec was given.
void share_launcher_options();

/// Call it once a disconnect is done. Children in it with which this process has no other communicator left give their
/// slots back.
void release_slots(const Runtime& runtime, const comm::Communicator& disconnected);

}  // namespace libdpm::dpm
