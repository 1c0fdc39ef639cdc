#pragma once

#include "comm/communicator.hpp"

namespace libdpm::dpm {

/// libdpm's part in MPI_Finalize, collective over the native MPI_COMM_WORLD. It returns once every message that this
/// job sent is with its receiver, or that receiver is gone. It waits for no other job's program, only for helper
/// threads.
void finalize();

/// Has every job in the group end with this exit code. The caller then aborts its own.
void abort_jobs(const Group& group, int code);

}  // namespace libdpm::dpm
