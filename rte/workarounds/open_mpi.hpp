#pragma once

namespace libdpm::rte {

/// How many ranks of this job share a processor. The process manager sets it for Open MPI's ranks, if they are many.
inline constexpr const char* crowding_variable = "DPM_BIRTH_CROWDING";

/// In Open MPI 4 and 5, MPI_Init and MPI_Finalize wait for the other ranks by waking every 100 us. In a crowd, those
/// that wait then take the processors from those that they wait for. So this stretches the calling thread's sleeps.
void stretch_sleeps();
void restore_sleeps();

/// Open MPI 4 takes each for a sign that srun or aprun has started the process, and that it was built without support
/// for that. See component_query() in orte/mca/ess/singleton. Open MPI 5 has no such check.
inline constexpr const char* variables_that_stop_a_singleton[]{"SLURM_NODELIST", "ALPS_APP_ID"};

}  // namespace libdpm::rte
