#pragma once

#include "rte/hosts/allocation.hpp"

namespace libdpm::rte {

/// The hosts of the first of these that has any: DPM_HOSTFILE, the batch system, the first launcher.
/// Throws an Error that names the source if it is malformed.
Allocation find_allocation();

/// Slurm's grant to a first job of `ranks`, from the processors that it has on each node.
Allocation slurm_allocation(std::vector<Host> processors, int processors_per_task, int threads_per_core, int ranks);

}  // namespace libdpm::rte
