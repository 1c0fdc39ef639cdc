/* Tells which MPI a library is, and whether this build's core can serve it. */
#pragma once

#include <stdbool.h>

/* Every MPI has this function, and libdpm does not. */
#define NATIVE_MARK "PMPI_Get_library_version"

/* The values and types in mpi.h. */
typedef enum { ABI_UNKNOWN, ABI_OPEN_MPI, ABI_MPICH, ABI_STANDARD } Abi;

typedef struct {
  const char* path;
  void* library;
  Abi abi;
  /* Such as "Open MPI 5.0.11". */
  char name[96];
  /* Whatever its ABI. Any other MPI is started as MPICH is. */
  bool is_open_mpi;
  /* The major versions of Open MPI, or 0, and of the MPI standard. */
  int open_mpi_version;
  int standard_version;
} Native;

/* The MPI library that holds this function. It then stays loaded. */
Native identify(const void* function);

typedef struct {
  char text[1024];
} Complaint;

/* Whether the core can serve it. If not, the complaint names both MPIs and the way out. */
bool fits(const Native* native, Complaint* complaint);

/* The same, for an MPI with calls that this build has never heard of: one of those could be given a stand-in, and would
 * succeed on it with a wrong result. It is enough that the code loaded so far uses none. */
bool covers_program(const Native* native, Complaint* complaint);
