/* A profiling library that spoils results on the merged spanning communicator, to show that the differential test
 * notices. FAULT in the environment says which: "buffer", "status" or "class". */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static MPI_Comm spanning = MPI_COMM_NULL;
static int merges;

static int spoils(const char* what, MPI_Comm comm) {
  const char* fault = getenv("FAULT");
  return comm == spanning && fault != NULL && strcmp(fault, what) == 0;
}

/* The program's first merge is the native MPI's, and its second the spanning one. */
int MPI_Intercomm_merge(MPI_Comm inter, int high, MPI_Comm* merged) {
  const int code = PMPI_Intercomm_merge(inter, high, merged);
  if (++merges == 2) spanning = *merged;
  return code;
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request* request) {
  MPI_Aint first = 0, extent = 0;
  PMPI_Type_get_true_extent(type, &first, &extent);
  if (spoils("buffer", comm)) ((char*)data)[first - 1] ^= 1;
  return PMPI_Irecv(data, count, type, from, tag, comm, request);
}

int MPI_Recv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status* status) {
  const int code = PMPI_Recv(data, count, type, from, tag, comm, status);
  if (spoils("status", comm) && status != MPI_STATUS_IGNORE) ++status->MPI_TAG;
  return code;
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  const int code = PMPI_Send(data, count, type, to, tag, comm);
  return spoils("class", comm) && code != MPI_SUCCESS ? MPI_ERR_OTHER : code;
}
