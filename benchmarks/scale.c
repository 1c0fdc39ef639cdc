/* Many of a thing at once, in microseconds for each: scale 2 DIVISOR. The full numbers are divided by that. */
#include "measure.h"

static MPI_Comm comm;
static int leads;

static void communicators(int count) {
  MPI_Comm* copies = malloc(count * sizeof(MPI_Comm));
  const double start = now();
  for (int index = 0; index < count; ++index) MPI_Comm_dup(comm, &copies[index]);
  for (int index = 0; index < count; ++index) MPI_Barrier(copies[index]);
  for (int index = 0; index < count; ++index) MPI_Comm_disconnect(&copies[index]);
  if (leads) report("communicators", (now() - start) / count * 1e6);
  free(copies);
}

/* Each message matches the entry that has waited the shortest time, which is the worst case for a list. */
static void matching(const char* figure, int count, int receives_come_first) {
  MPI_Request* requests = malloc(count * sizeof(MPI_Request));
  int* values = calloc(count, sizeof(int));
  MPI_Barrier(comm);
  const double start = now();
  if (receives_come_first != leads) MPI_Barrier(comm);
  for (int tag = 0; tag < count; ++tag) {
    const int reversed = count - 1 - tag;
    if (leads) MPI_Irecv(&values[tag], 1, MPI_INT, 1, tag, comm, &requests[tag]);
    if (!leads) MPI_Send(&reversed, 1, MPI_INT, 0, reversed, comm);
  }
  if (receives_come_first == leads) MPI_Barrier(comm);
  if (leads) {
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    report(figure, (now() - start) / count * 1e6);
    for (int tag = 0; tag < count; ++tag) require(values[tag] == tag, "a message's value");
  }
  free(values);
  free(requests);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  comm = open_arena(argv);
  leads = rank_in(comm) == 0;
  const int divisor = number_in(argv[2]);
  for (int round = 0; round < 100; ++round) MPI_Barrier(comm);
  communicators(1000 / divisor);
  matching("pending", 100000 / divisor, 1);
  matching("unexpected", 100000 / divisor, 0);
  return MPI_Finalize();
}
