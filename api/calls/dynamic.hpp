#pragma once

// The collective dynamic process calls as tasks, for their blocking forms and for libdpm's nonblocking ones. Each
// throws at once for an argument that every rank gives alike, and otherwise has copied its inputs when it returns.

#include "api/objects/spanning.hpp"
#include "dpm/connect.hpp"
#include "dpm/spawn.hpp"

namespace libdpm::api {

/// Gives whether it was cancelled.
comm::Task<bool> meet_at_port(dpm::Role role, const char* port, MPI_Info info, int root, MPI_Comm comm,
                              MPI_Comm* result, dpm::Cancellation cancellation = nullptr);

struct SpawnArguments {
  int count = 1;
  const char* const* commands = nullptr;
  char** const* arguments = nullptr;
  const int* max_processes = nullptr;
  const MPI_Info* infos = nullptr;
  /// The commands and arguments come from Fortran.
  bool are_blank_padded = false;
};

/// Gives whether it was cancelled.
comm::Task<bool> spawn(const SpawnArguments& programs, int root, MPI_Comm comm, MPI_Comm* result, int* codes,
                       const char* call, dpm::Cancellation cancellation = nullptr);

/// Throws Error(Failure::comm) for MPI_COMM_NULL and intercommunicators.
int intra_size(MPI_Comm comm);
int rank_in(MPI_Comm comm);
/// Throws Error(Failure::root) too.
bool is_root(int root, MPI_Comm comm);

/// Whoever owns the communicator.
comm::Task<comm::Side> gather_side(MPI_Comm comm, comm::Problem problem);

/// MPI_Comm_get_parent's answer.
inline std::atomic<MPI_Comm> parent_handle{MPI_COMM_NULL};

/// The handle is null as soon as this returns.
comm::Task<bool> disconnect(Spanning& comm, MPI_Comm& handle);

}  // namespace libdpm::api
