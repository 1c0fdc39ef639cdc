#pragma once

namespace libdpm::rte {

/// Tells a launcher that speaks PMI-1 to end this job with that code, as MPICH's MPI_Abort does. Left to judge by the
/// ranks' exits, Hydra reports the signal with which it killed the slower ones. Any thread may call it.
void abort_over_pmi(int exit_code);

}  // namespace libdpm::rte
