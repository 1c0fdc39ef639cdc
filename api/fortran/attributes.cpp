// Both hosts' bindings read attributes without any C call of MPI's. These let the binding run, and then correct its
// answer for a predefined key. The error code is optional in the mpi_f08 module.

#include "api/calls/queries.hpp"
#include "api/fortran/binding.hpp"
#include "api/objects/spanning.hpp"

namespace libdpm::api {
namespace {

void correct_for_comm(MPI_Fint handle, MPI_Fint key, auto* value, MPI_Fint* flag) {
  const MPI_Comm comm = PMPI_Comm_f2c(handle);
  if (!is_predefined_key(key_from_fortran(key)) || (comm != MPI_COMM_WORLD && !Spanning::find(comm))) return;
  int* number = nullptr;
  PMPI_Comm_get_attr(comm, key_from_fortran(key), static_cast<void*>(&number), flag);
  if (*flag) *value = *number;
}

}  // namespace

#define DPM_GET_ATTRIBUTE(name, Value, correct)                                                           \
  DPM_FORTRAN_ENTRY name(MPI_Fint* handle, MPI_Fint* key, Value* value, MPI_Fint* flag, MPI_Fint* code) { \
    DPM_FORTRAN_HOST(name)(handle, key, value, flag, code);                                               \
    correct(*handle, *key, value, flag);                                                                  \
  }

DPM_GET_ATTRIBUTE(mpi_attr_get_, MPI_Fint, correct_for_comm)
DPM_GET_ATTRIBUTE(pmpi_attr_get_, MPI_Fint, correct_for_comm)
DPM_GET_ATTRIBUTE(mpi_comm_get_attr_, MPI_Aint, correct_for_comm)
DPM_GET_ATTRIBUTE(pmpi_comm_get_attr_, MPI_Aint, correct_for_comm)
// Open MPI's mpi_f08 module calls the ones above.
#ifndef OPEN_MPI
DPM_GET_ATTRIBUTE(mpi_comm_get_attr_f08_, MPI_Aint, correct_for_comm)
DPM_GET_ATTRIBUTE(pmpir_comm_get_attr_f08_, MPI_Aint, correct_for_comm)
#endif

}  // namespace libdpm::api
