// Open MPI's bindings of the calls that take arrays of datatypes read the number to convert from the inside of the
// communicator. MPICH's handles need no converting.

#include "api/fortran/binding.hpp"

#ifdef OPEN_MPI

#include <mpi-ext.h>

#include "api/objects/spanning.hpp"
#include "comm/topology/topology.hpp"

/// The common blocks whose addresses are Fortran's MPI_IN_PLACE and MPI_BOTTOM.
extern "C" MPI_Fint mpi_fortran_in_place_, mpi_fortran_bottom_;

namespace libdpm::api {
namespace {

enum class Partners { all, neighbors };

void* buffer_from_fortran(void* buffer) {
  if (buffer == &mpi_fortran_in_place_) return MPI_IN_PLACE;
  return buffer == &mpi_fortran_bottom_ ? MPI_BOTTOM : buffer;
}

std::vector<MPI_Datatype> types_from_fortran(const MPI_Fint* handles, std::size_t count) {
  std::vector<MPI_Datatype> types(count);
  std::transform(handles, handles + count, types.begin(), PMPI_Type_f2c);
  return types;
}

/// How many it sends to, and receives from. Without a topology, the C function reports the error.
std::pair<std::size_t, std::size_t> count_partners(Partners partners, const comm::Communicator& communicator) {
  if (partners == Partners::all) return {communicator.remote_group().size(), communicator.remote_group().size()};
  if (!communicator.topology) return {};
  const comm::Neighbors& neighbors = communicator.topology->neighbors();
  return {neighbors.destinations.size(), neighbors.sources.size()};
}

// Each finishes a call of one form, given its C function with the arguments up to the communicator bound.

void finish(auto&& call, MPI_Fint* code) { *code = call(); }

void finish(auto&& call, MPI_Fint* request, MPI_Fint* code) {
  MPI_Request made = MPI_REQUEST_NULL;
  *code = call(&made);
  *request = PMPI_Request_c2f(made);
}

void finish(auto&& call, const MPI_Fint* info, MPI_Fint* request, MPI_Fint* code) {
  finish([&](MPI_Request* made) { return call(PMPI_Info_f2c(*info), made); }, request, code);
}

/// Offsets are MPI_Fint or MPI_Aint.
template <auto Function, Partners Kind, class Offset>
void exchange(auto* native, void* send, MPI_Fint* send_counts, Offset* send_offsets, MPI_Fint* send_types,
              void* receive, MPI_Fint* receive_counts, Offset* receive_offsets, MPI_Fint* receive_types, MPI_Fint* comm,
              auto*... rest) {
  const Spanning* ours = Spanning::find(PMPI_Comm_f2c(*comm));
  if (ours == nullptr) {
    return native(send, send_counts, send_offsets, send_types, receive, receive_counts, receive_offsets, receive_types,
                  comm, rest...);
  }
  const auto [outgoing, incoming] = count_partners(Kind, ours->communicator());
  const auto sent = types_from_fortran(send_types, buffer_from_fortran(send) == MPI_IN_PLACE ? 0 : outgoing);
  const auto received = types_from_fortran(receive_types, incoming);
  const auto call = [&](auto... last) {
    return Function(buffer_from_fortran(send), send_counts, send_offsets, sent.data(), buffer_from_fortran(receive),
                    receive_counts, receive_offsets, received.data(), ours->handle(), last...);
  };
  finish(call, rest...);
}

}  // namespace

#define DPM_UNWRAP(...) __VA_ARGS__
#define DPM_EXCHANGE_AS(name, function, kind, Offset, parameters, arguments)                                           \
  DPM_FORTRAN_ENTRY name(void* send, MPI_Fint* send_counts, Offset* send_offsets, MPI_Fint* send_types, void* receive, \
                         MPI_Fint* receive_counts, Offset* receive_offsets, MPI_Fint* receive_types, MPI_Fint* comm,   \
                         DPM_UNWRAP parameters) {                                                                      \
    exchange<function, Partners::kind>(DPM_FORTRAN_NATIVE(name), send, send_counts, send_offsets, send_types, receive, \
                                       receive_counts, receive_offsets, receive_types, comm, DPM_UNWRAP arguments);    \
  }

/// The last name is the one that the mpi_f08 module calls.
#define DPM_EXCHANGE(name, ...)         \
  DPM_EXCHANGE_AS(name##_, __VA_ARGS__) \
  DPM_EXCHANGE_AS(p##name##_, __VA_ARGS__) DPM_EXCHANGE_AS(o##name##_f, __VA_ARGS__)

#define DPM_BLOCKING (MPI_Fint * code), (code)
#define DPM_NONBLOCKING (MPI_Fint * request, MPI_Fint * code), (request, code)
#define DPM_PERSISTENT (MPI_Fint * info, MPI_Fint * request, MPI_Fint * code), (info, request, code)

DPM_EXCHANGE(mpi_alltoallw, PMPI_Alltoallw, all, MPI_Fint, DPM_BLOCKING)
DPM_EXCHANGE(mpi_ialltoallw, PMPI_Ialltoallw, all, MPI_Fint, DPM_NONBLOCKING)
DPM_EXCHANGE(mpi_neighbor_alltoallw, PMPI_Neighbor_alltoallw, neighbors, MPI_Aint, DPM_BLOCKING)
DPM_EXCHANGE(mpi_ineighbor_alltoallw, PMPI_Ineighbor_alltoallw, neighbors, MPI_Aint, DPM_NONBLOCKING)
#if OMPI_MAJOR_VERSION >= 5
DPM_EXCHANGE(mpi_alltoallw_init, PMPI_Alltoallw_init, all, MPI_Fint, DPM_PERSISTENT)
DPM_EXCHANGE(mpi_neighbor_alltoallw_init, PMPI_Neighbor_alltoallw_init, neighbors, MPI_Aint, DPM_PERSISTENT)
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
DPM_EXCHANGE(mpix_alltoallw_init, PMPIX_Alltoallw_init, all, MPI_Fint, DPM_PERSISTENT)
DPM_EXCHANGE(mpix_neighbor_alltoallw_init, PMPIX_Neighbor_alltoallw_init, neighbors, MPI_Aint, DPM_PERSISTENT)
#endif

}  // namespace libdpm::api

#endif
