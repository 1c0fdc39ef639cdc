#pragma once

#include <mpi.h>

#include "comm/data/element.hpp"

namespace libdpm::comm {

/// What a named type of `size` bytes holds.
Element named_element(MPI_Datatype type, MPI_Count size);

/// The same for a result of MPI_Type_create_f90_*. The precision matters only to real and complex ones.
Element fortran_element(int combiner, MPI_Count size, MPI_Count precision);

}  // namespace libdpm::comm
