/* The C part of fortran.F90: a handle crosses the border both ways. */
#include <mpi.h>

int size_in_c(MPI_Fint handle) {
  const MPI_Comm comm = MPI_Comm_f2c(handle);
  int size = -1;
  MPI_Comm_size(comm, &size);
  return MPI_Comm_c2f(comm) == handle ? size : -1;
}
