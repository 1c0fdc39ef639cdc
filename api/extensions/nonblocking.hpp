#pragma once

#include <mpi.h>

#include <functional>

#include "comm/run/task.hpp"
#include "dpm/connect.hpp"

namespace libdpm::api {

/// Makes a request of the task that `begin` starts, which MPI_Cancel can end. What every rank gets wrong alike is
/// reported at once, where the task would keep it for the wait.
int start_rooted(const char* call, int root, MPI_Comm comm, MPI_Request* request,
                 const std::function<comm::Task<bool>(dpm::Cancellation)>& begin);

}  // namespace libdpm::api
