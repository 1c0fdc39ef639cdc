// The bindings of both MPIs read attributes without any C call of MPI's, so they would miss the predefined ones that
// libdpm keeps. The error code is optional in the mpi_f08 module.

#include "api/calls/queries.hpp"
#include "api/fortran/binding.hpp"
#include "api/objects/spanning.hpp"
#include "api/objects/window.hpp"

namespace libdpm::api {
namespace {

// Each gives whether it has answered.

bool of_comm(MPI_Fint handle, int key, auto* value, MPI_Fint* flag) {
  const MPI_Comm comm = PMPI_Comm_f2c(handle);
  if (!is_predefined_key(key) || (comm != MPI_COMM_WORLD && Spanning::find(comm) == nullptr)) return false;
  int* number = nullptr;
  if (PMPI_Comm_get_attr(comm, key, static_cast<void*>(&number), flag) != MPI_SUCCESS) return false;
  if (*flag) *value = *number;
  return true;
}

bool of_window(MPI_Fint handle, int key, MPI_Aint* value, MPI_Fint* flag) {
  SpanningWindow* ours = SpanningWindow::find(PMPI_Win_f2c(handle));
  if (ours == nullptr) return false;
  const auto attribute = ours->attribute(key);
  if (attribute) *value = attribute->number;
  *flag = attribute ? 1 : 0;
  return *flag;
}

}  // namespace

#define DPM_GET_ATTRIBUTE(name, Value, answer)                                                             \
  DPM_FORTRAN_ENTRY name(MPI_Fint* handle, MPI_Fint* key, std::add_pointer_t<Value> value, MPI_Fint* flag, \
                         MPI_Fint* code) {                                                                 \
    if (!answer(*handle, key_from_fortran(*key), value, flag))                                             \
      return DPM_FORTRAN_NATIVE(name)(handle, key, value, flag, code);                                     \
    if (code != nullptr) *code = MPI_SUCCESS;                                                              \
  }

DPM_GET_ATTRIBUTE(mpi_attr_get_, MPI_Fint, of_comm)
DPM_GET_ATTRIBUTE(pmpi_attr_get_, MPI_Fint, of_comm)
DPM_GET_ATTRIBUTE(mpi_comm_get_attr_, MPI_Aint, of_comm)
DPM_GET_ATTRIBUTE(pmpi_comm_get_attr_, MPI_Aint, of_comm)
DPM_GET_ATTRIBUTE(mpi_win_get_attr_, MPI_Aint, of_window)
DPM_GET_ATTRIBUTE(pmpi_win_get_attr_, MPI_Aint, of_window)

// Open MPI's mpi_f08 module calls the ones above.
#ifndef OPEN_MPI
DPM_GET_ATTRIBUTE(mpi_comm_get_attr_f08_, MPI_Aint, of_comm)
DPM_GET_ATTRIBUTE(pmpir_comm_get_attr_f08_, MPI_Aint, of_comm)
DPM_GET_ATTRIBUTE(mpi_win_get_attr_f08_, MPI_Aint, of_window)
DPM_GET_ATTRIBUTE(pmpir_win_get_attr_f08_, MPI_Aint, of_window)
#endif

}  // namespace libdpm::api
