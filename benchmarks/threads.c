/* Messages a second between pairs of ranks, with a spanning communicator for each thread: threads COUNT. It prints the
 * microseconds for each message of all threads and pairs together. */
#include <pthread.h>

#include "measure.h"

enum { window = 64, most_threads = 8 };

typedef struct {
  pthread_t thread;
  MPI_Comm comm;
  long messages;
} Stream;

static const double seconds = 0.5;

/* The receiver's answer to each window says whether to go on. */
static void* run(void* argument) {
  Stream* stream = argument;
  const int rank = rank_in(stream->comm);
  const int is_sender = rank % 2 == 0;
  long values[window] = {0};
  MPI_Request requests[window];
  int goes_on = 1;
  for (const double end = now() + seconds; goes_on; stream->messages += is_sender ? window : 0) {
    for (int index = 0; index < window; ++index) {
      if (is_sender) MPI_Isend(&values[index], 1, MPI_LONG, rank ^ 1, 0, stream->comm, &requests[index]);
      if (!is_sender) MPI_Irecv(&values[index], 1, MPI_LONG, rank ^ 1, 0, stream->comm, &requests[index]);
    }
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    goes_on = now() < end;
    if (is_sender) MPI_Recv(&goes_on, 1, MPI_INT, rank ^ 1, 1, stream->comm, MPI_STATUS_IGNORE);
    if (!is_sender) MPI_Send(&goes_on, 1, MPI_INT, rank ^ 1, 1, stream->comm);
  }
  return NULL;
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  const int count = number_in(argv[1]);
  require(level == MPI_THREAD_MULTIPLE && count <= most_threads && size_of(MPI_COMM_WORLD) % 2 == 0, "the set-up");
  MPI_Comm merged = join_through_port();
  Stream streams[most_threads] = {0};
  for (int index = 0; index < count; ++index) MPI_Comm_dup(merged, &streams[index].comm);
  MPI_Barrier(merged);
  const double start = now();
  for (int index = 0; index < count; ++index) pthread_create(&streams[index].thread, NULL, run, &streams[index]);
  long messages = 0;
  for (int index = 0; index < count; ++index) {
    pthread_join(streams[index].thread, NULL);
    messages += streams[index].messages;
  }
  MPI_Allreduce(MPI_IN_PLACE, &messages, 1, MPI_LONG, MPI_SUM, merged);
  if (rank_in(merged) == 0) report("message", (now() - start) / (double)messages * 1e6);
  return MPI_Finalize();
}
