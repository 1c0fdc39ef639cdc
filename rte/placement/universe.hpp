#pragma once

#include "rte/placement/hosts.hpp"

namespace libdpm::rte {

/// The hosts of DPM_HOSTFILE, else those of the Slurm allocation that this process runs in, else none.
/// Throws an Error that names the setting or variable if it is malformed.
Allocation find_allocation();

/// How many processes can usefully run in all: what MPIEXEC_UNIVERSE_SIZE says, else the allocation's slots, else the
/// processors that this process's control group may use. At least 1. It never throws, and does not load hwloc.
int universe_size();

}  // namespace libdpm::rte
