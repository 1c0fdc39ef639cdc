#pragma once

// A program that has not called MPI_Init has no MPI_COMM_WORLD, and MPI_Session_init is not collective. So libdpm
// begins its service at the first call that all ranks make, on communicators from a session of its own: that is when
// the program makes a communicator of all of them. A process that makes a dynamic call before then is a job by itself.
//
// Each function does nothing unless the program has a session.

#include <mpi.h>

namespace libdpm::api {

bool has_sessions();

/// The program is about to make a communicator from this group of the MPI library's. Returns an error code.
int notice_group(MPI_Group group);

/// For a dynamic process call. Throws an Error if libdpm cannot serve it.
void require_service();
/// For MPI_Comm_get_parent: in a spawned job it is collective, unless the service has begun.
void require_parents();

/// For MPI_Init: whether the service has begun already. It then lasts until MPI_Finalize at least.
bool adopt_service();

}  // namespace libdpm::api
