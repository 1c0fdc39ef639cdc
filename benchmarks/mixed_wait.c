/* Messages on MPI_COMM_WORLD, completed in one array with a spanning receive. Two ranks, with libdpm loaded.
 *
 * In the calls for any or some, that receive is idle, and the reference has an idle one of the native MPI's instead. In
 * the calls for all, its message follows the other, and the reference waits for it in a call of its own. */
#include "measure.h"

enum { large = 4 << 20, block = 1024 };
enum { waitany, waitsome, waitall, testany, testsome, testall, calls };

static MPI_Comm merged;
static MPI_Datatype type;
static char* data;
static int rank, call, word, is_reference;
/* The message, and the other request. */
static MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};

static int takes_all(void) { return call == waitall || call == testall; }

static void drop_idle_receive(void) {
  if (requests[1] == MPI_REQUEST_NULL) return;
  MPI_Cancel(&requests[1]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

static MPI_Comm choose(int is_hosts) {
  is_reference = is_hosts;
  drop_idle_receive();
  if (!takes_all()) MPI_Irecv(&word, 1, MPI_INT, 1 - rank, 1, is_hosts ? MPI_COMM_WORLD : merged, &requests[1]);
  return MPI_COMM_WORLD;
}

static void complete(void) {
  const int all = is_reference ? 1 : 2;
  int count = 0, indices[2];
  if (call == waitany) MPI_Waitany(2, requests, indices, MPI_STATUS_IGNORE);
  if (call == waitsome) MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
  if (call == waitall) MPI_Waitall(all, requests, MPI_STATUSES_IGNORE);
  while (requests[0] != MPI_REQUEST_NULL) {
    if (call == testany) MPI_Testany(2, requests, indices, &count, MPI_STATUS_IGNORE);
    if (call == testsome) MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    if (call == testall) MPI_Testall(all, requests, &count, MPI_STATUSES_IGNORE);
  }
}

static void transfer(int sender) {
  if (rank == sender) {
    MPI_Isend(data, 1, type, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    complete();
    if (takes_all()) MPI_Send(&word, 1, MPI_INT, 1 - rank, 1, merged);
  } else {
    if (takes_all()) MPI_Irecv(&word, 1, MPI_INT, sender, 1, merged, &requests[1]);
    MPI_Irecv(data, 1, type, sender, 0, MPI_COMM_WORLD, &requests[0]);
    complete();
    if (takes_all()) MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
}

static void round_trip(void) {
  transfer(0);
  transfer(1);
}

int main(int argc, char** argv) {
  static const char* const names[] = {"waitany", "waitsome", "waitall", "testany", "testsome", "testall"};
  MPI_Init(&argc, &argv);
  rank = rank_in(MPI_COMM_WORLD);
  merged = join_through_port();
  data = calloc(2, large);
  MPI_Datatype strided;
  MPI_Type_vector(large / block, block, 2 * block, MPI_BYTE, &strided);
  MPI_Type_commit(&strided);
  for (call = 0; call < calls; ++call) {
    char figure[40];
    type = MPI_DOUBLE;
    snprintf(figure, sizeof figure, "%s.small", names[call]);
    compare(figure, round_trip, 2, choose);
    type = strided;
    snprintf(figure, sizeof figure, "%s.strided", names[call]);
    compare(figure, round_trip, 2, choose);
  }
  drop_idle_receive();
  return MPI_Finalize();
}
