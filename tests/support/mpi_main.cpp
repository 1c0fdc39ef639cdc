// For cases that need the native MPI, as a world of one, but none of libdpm's exported symbols.
#include <doctest/doctest.h>

#include "comm/native/native_mpi.hpp"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  libdpm::comm::open_private_self();
  const int status = doctest::Context(argc, argv).run();
  libdpm::comm::close_private_self();
  MPI_Finalize();
  return status;
}
