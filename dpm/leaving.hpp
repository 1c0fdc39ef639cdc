#pragma once

#include "comm/native/world.hpp"
#include "dpm/runtime.hpp"

namespace libdpm::dpm {

/// libdpm's part in MPI_Finalize, collective over the native MPI_COMM_WORLD. It returns once every message that this
/// job sent is with its receiver, or that receiver is gone. It waits for no other job's program, only for helper
/// threads. The runtime is null if no call has needed one.
void finalize(Runtime* runtime, const comm::World& world);

/// Has every job in the group end with this exit code. The caller then aborts its own.
void abort_jobs(comm::ProgressEngine& engine, const Group& group, int code);

}  // namespace libdpm::dpm
