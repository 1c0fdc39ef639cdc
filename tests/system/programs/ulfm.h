/* What the programs that test ULFM share. */
#pragma once

#include <dpm.h>
#include <signal.h>

#include "scenario.h"

#define OK(call) EXPECT_ERROR(call, MPI_SUCCESS, "")
#define EXPECT_REVOKED(call) EXPECT_ERROR(call, MPIX_ERR_REVOKED, "revoked")
#define EXPECT_FAILED(call) EXPECT_ERROR(call, MPIX_ERR_PROC_FAILED, "has failed")

/* Long enough for a send to wait for its receive. */
enum { long_count = 1 << 16 };
static int outgoing[long_count], incoming[long_count];

static inline void replace(MPI_Comm* comm, MPI_Comm next) {
  OK(MPI_Comm_free(comm));
  *comm = next;
}
