#pragma once

// Hydra is MPICH's mpiexec. Both faults were seen in MPICH 4.0.2.

#include <sys/types.h>

#include <optional>

namespace libdpm::rte {

/// Tells a launcher that speaks PMI-1 to end this job with that code, as MPICH's MPI_Abort does. Left to judge by the
/// ranks' exits, Hydra reports the signal with which it killed the slower ones. Any thread may call it.
void abort_over_pmi(int exit_code);

/// The wait status of a child of the launcher that has failed and that it has not reaped. Hydra takes no notice of a
/// remote shell that fails, and would wait for that host for ever.
std::optional<int> unnoticed_failure(pid_t launcher);

}  // namespace libdpm::rte
