#pragma once

#include "dpm/runtime.hpp"
#include "rte/job/launch_environment.hpp"

namespace libdpm::dpm {

/// A spawned job's part in MPI_Init, collective over its MPI_COMM_WORLD: returns the intercommunicator to its parents.
///
/// Unless the job is detached, a process ends from then on if a parent's job fails while they are still connected.
comm::CommunicatorPtr connect_to_parent(Runtime& runtime, const rte::LaunchEnvironment& launch);

}  // namespace libdpm::dpm
