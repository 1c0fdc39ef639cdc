#pragma once

// libdpm serves a process from MPI_Init to MPI_Finalize, or while a program that has not called those has sessions.

#include <mpi.h>

#include <optional>

#include "rte/job/launch_environment.hpp"

namespace libdpm::api {

/// Comes before each of the calls that start the MPI library. Only the first has anything to do.
void prepare_process();

/// Collective over `world`, which is to be libdpm's job. `self` holds this process alone. Both outlive end_service().
void begin_service(const std::optional<rte::LaunchEnvironment>& launch, MPI_Comm world, MPI_Comm self);
/// Connects a spawned job to its parents. Does nothing in any other.
void meet_parents();
void end_service();

}  // namespace libdpm::api
