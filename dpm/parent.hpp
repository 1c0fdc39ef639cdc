#pragma once

#include "comm/communicator.hpp"
#include "rte/launch/birth.hpp"

namespace libdpm::dpm {

/// A spawned job's part in MPI_Init, collective over its MPI_COMM_WORLD: returns the intercommunicator to its parents.
///
/// Unless the job is detached, a process ends from then on if a parent's job fails while they are still connected.
comm::CommunicatorPtr connect_to_parent(const rte::Birth& birth);

}  // namespace libdpm::dpm
