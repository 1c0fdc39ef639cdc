#pragma once

namespace libdpm::rte {

/// How many ranks of this job share a processor. The process manager sets it for Open MPI's ranks, if they are many.
inline constexpr const char* crowding_variable = "DPM_BIRTH_CROWDING";

/// Open MPI's MPI_Init and MPI_Finalize wait for the other ranks by waking every 100 us. In a crowd, those that wait
/// then take the processors from those that they wait for. So this stretches the calling thread's sleeps.
void stretch_sleeps();
void restore_sleeps();

}  // namespace libdpm::rte
