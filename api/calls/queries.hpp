#pragma once

#include <mpi.h>

namespace libdpm::api {

/// One of the attributes of MPI_COMM_WORLD, which a spanning communicator has too.
inline bool is_predefined_key(int key) {
  return key == MPI_TAG_UB || key == MPI_HOST || key == MPI_IO || key == MPI_WTIME_IS_GLOBAL ||
         key == MPI_UNIVERSE_SIZE || key == MPI_LASTUSEDCODE || key == MPI_APPNUM;
}

}  // namespace libdpm::api
