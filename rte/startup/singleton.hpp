#pragma once

// A *singleton* is a process whose native MPI starts without a process manager. Open MPI 4 then takes half the time,
// since it loads no PMIx library and exchanges nothing with a server. So a spawned job of one rank is offered such a
// start. Only the rank knows its MPI's version; one that declines, or runs without libdpm, uses PMIx as usual.

#include <string>

#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// What makes a process of Open MPI 4 a singleton that keeps its files in `folder`. No other process may have that
/// folder: all singletons have the same job id, and each removes its job's files when it ends.
Environment open_mpi_singleton_variables(const std::string& folder);

/// Does nothing if the user's own variables choose how Open MPI starts. Call it before adding defaults.
void offer_singleton_start(Environment& environment, const std::string& folder);

/// For a rank of Open MPI 4, before check_in() and the native MPI_Init. Takes the offer, if there is one. From a
/// singleton it hides the variables of batch systems in which Open MPI 4 would refuse to start as one.
void prepare_singleton_start();
/// Restores those, after the native MPI_Init.
void finish_singleton_start();

/// If this rank is a singleton, no native MPI_Abort can reach its process manager. This then writes out the C streams,
/// has the manager end the job, and exits. In any other rank it does nothing.
void abort_if_singleton(int exit_code);

}  // namespace libdpm::rte
