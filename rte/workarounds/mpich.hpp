#pragma once

#include <string_view>

namespace libdpm::rte {

/// The MPI_Abort of MPICH 4.0.2 returns once it has told its launcher, and the program would run on until that kills
/// it. So this waits for the launcher instead, and exits with the code if that does not act.
[[noreturn]] void finish_abort(int exit_code);

/// MPICH 5 cannot be told where to put the segment that a job's ranks share. It names it after the FNV-1a hash of the
/// job's PMI name and the number of the node, and removes it only in MPI_Finalize.
void remove_mpich_segment(std::string_view job_name);

}  // namespace libdpm::rte
