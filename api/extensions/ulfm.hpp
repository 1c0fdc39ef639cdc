#pragma once

#include <mpi.h>

#include <functional>

namespace libdpm::api {

/// MPIX_Comm_ishrink, for a binding whose handles are not C's. `store` gets the result before the request completes.
int start_shrink(MPI_Comm comm, std::function<void(MPI_Comm)> store, MPI_Request* request);

}  // namespace libdpm::api
