#pragma once

#include <mpi.h>

#include "rte/base/info.hpp"

namespace libdpm::api {

/// MPI_INFO_NULL is empty.
Info read_info(MPI_Info info);

/// A new native object.
MPI_Info make_info(const Info& info);

}  // namespace libdpm::api
