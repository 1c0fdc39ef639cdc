// ULFM for mpif.h and `use mpi`. The native MPI's bindings lack some or all of these calls.

#include "api/extensions/ulfm.hpp"

#include "api/entry/public.hpp"
#include "api/fortran/binding.hpp"

namespace {

/// Runs a call that gives a handle, and converts that if the call succeeds.
template <class Handle>
int give(MPI_Fint* result, auto&& to_fortran, auto&& call) {
  Handle handle{};
  const int code = call(&handle);
  if (code == MPI_SUCCESS) *result = to_fortran(handle);
  return code;
}

// In MPICH these are macros.
MPI_Fint comm_to_fortran(MPI_Comm comm) { return PMPI_Comm_c2f(comm); }
MPI_Fint group_to_fortran(MPI_Group group) { return PMPI_Group_c2f(group); }
MPI_Fint request_to_fortran(MPI_Request request) { return PMPI_Request_c2f(request); }

}  // namespace

DPM_FORTRAN_ENTRY mpix_comm_revoke_(const MPI_Fint* comm, MPI_Fint* code) {
  *code = MPIX_Comm_revoke(PMPI_Comm_f2c(*comm));
}

DPM_FORTRAN_ENTRY mpix_comm_is_revoked_(const MPI_Fint* comm, MPI_Fint* flag, MPI_Fint* code) {
  *code = MPIX_Comm_is_revoked(PMPI_Comm_f2c(*comm), flag);
}

DPM_FORTRAN_ENTRY mpix_comm_agree_(const MPI_Fint* comm, MPI_Fint* flag, MPI_Fint* code) {
  *code = MPIX_Comm_agree(PMPI_Comm_f2c(*comm), flag);
}

DPM_FORTRAN_ENTRY mpix_comm_iagree_(const MPI_Fint* comm, MPI_Fint* flag, MPI_Fint* request, MPI_Fint* code) {
  *code = give<MPI_Request>(request, request_to_fortran, [&](MPI_Request* started) {
    return MPIX_Comm_iagree(PMPI_Comm_f2c(*comm), flag, started);
  });
}

DPM_FORTRAN_ENTRY mpix_comm_shrink_(const MPI_Fint* comm, MPI_Fint* result, MPI_Fint* code) {
  *code = give<MPI_Comm>(result, comm_to_fortran,
                         [&](MPI_Comm* made) { return MPIX_Comm_shrink(PMPI_Comm_f2c(*comm), made); });
}

DPM_FORTRAN_ENTRY mpix_comm_ishrink_(const MPI_Fint* comm, MPI_Fint* result, MPI_Fint* request, MPI_Fint* code) {
  const auto store = [result](MPI_Comm made) { *result = comm_to_fortran(made); };
  *code = give<MPI_Request>(request, request_to_fortran, [&](MPI_Request* started) {
    return libdpm::api::start_shrink(PMPI_Comm_f2c(*comm), store, started);
  });
}

DPM_FORTRAN_ENTRY mpix_comm_get_failed_(const MPI_Fint* comm, MPI_Fint* failed, MPI_Fint* code) {
  *code = give<MPI_Group>(failed, group_to_fortran,
                          [&](MPI_Group* group) { return MPIX_Comm_get_failed(PMPI_Comm_f2c(*comm), group); });
}

DPM_FORTRAN_ENTRY mpix_comm_ack_failed_(const MPI_Fint* comm, const MPI_Fint* count, MPI_Fint* acknowledged,
                                        MPI_Fint* code) {
  *code = MPIX_Comm_ack_failed(PMPI_Comm_f2c(*comm), *count, acknowledged);
}

DPM_FORTRAN_ENTRY mpix_comm_failure_ack_(const MPI_Fint* comm, MPI_Fint* code) {
  *code = MPIX_Comm_failure_ack(PMPI_Comm_f2c(*comm));
}

DPM_FORTRAN_ENTRY mpix_comm_failure_get_acked_(const MPI_Fint* comm, MPI_Fint* failed, MPI_Fint* code) {
  *code = give<MPI_Group>(failed, group_to_fortran,
                          [&](MPI_Group* group) { return MPIX_Comm_failure_get_acked(PMPI_Comm_f2c(*comm), group); });
}
