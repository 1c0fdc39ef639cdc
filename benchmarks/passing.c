/* What it costs a call on MPI_COMM_WORLD to pass through libdpm. Two ranks, with libdpm loaded. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "measure.h"

enum { window = 64 };

static __typeof__(MPI_Send)* send;
static __typeof__(MPI_Recv)* receive;
static __typeof__(MPI_Isend)* start_send;
static __typeof__(MPI_Irecv)* start_receive;
static __typeof__(MPI_Waitall)* wait_all;
static __typeof__(MPI_Allreduce)* allreduce;
static int rank;
static double values[window];

/* libdpm has no MPI_Wtime, so the library that does is the native MPI. */
static MPI_Comm choose(int is_hosts) {
  Dl_info host;
  dladdr(dlsym(RTLD_DEFAULT, "MPI_Wtime"), &host);
  void* library = is_hosts ? dlopen(host.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : RTLD_DEFAULT;
  send = dlsym(library, "MPI_Send");
  receive = dlsym(library, "MPI_Recv");
  start_send = dlsym(library, "MPI_Isend");
  start_receive = dlsym(library, "MPI_Irecv");
  wait_all = dlsym(library, "MPI_Waitall");
  allreduce = dlsym(library, "MPI_Allreduce");
  require(is_hosts == (send != MPI_Send), "whose MPI_Send it is");
  return MPI_COMM_WORLD;
}

static void round_trip(void) {
  if (rank == 0) send(values, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  receive(values, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) send(values, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void stream(void) {
  MPI_Request requests[window];
  for (int index = 0; index < window; ++index) {
    if (rank == 0) start_send(&values[index], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[index]);
    if (rank == 1) start_receive(&values[index], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[index]);
  }
  wait_all(window, requests, MPI_STATUSES_IGNORE);
  if (rank == 0) receive(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

static void sum(void) { allreduce(&values[0], &values[1], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  rank = rank_in(MPI_COMM_WORLD);
  compare("send", round_trip, 2, choose);
  compare("stream", stream, window, choose);
  compare("allreduce", sum, 1, choose);
  return MPI_Finalize();
}
