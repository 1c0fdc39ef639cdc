#pragma once

namespace libdpm::rte {

/// A spawned rank's part in DPM_OUTPUT and DPM_HOLD. Call it last in MPI_Init: the spawn has returned by then, so no
/// deadline runs while the rank is held.
void prepare_for_debugging(int rank);

}  // namespace libdpm::rte
