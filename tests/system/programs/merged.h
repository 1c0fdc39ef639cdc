/* For scenarios that run on a parent merged with its children. */
#pragma once

#include "scenario.h"

#define SUCCEED(call) EXPECT((call) == MPI_SUCCESS)

/* What `grow` merged. */
static MPI_Comm inter;

/* The world and then that many children. Errors are returned. */
static inline MPI_Comm grow(int children) {
  return_errors();
  inter = is_child() ? parent : spawn_self(children, role, MPI_INFO_NULL, MPI_COMM_WORLD);
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  MPI_Comm all;
  SUCCEED(MPI_Intercomm_merge(inter, is_child(), &all));
  return all;
}
