/* Messages and collectives: traffic world|paired|SIZE [FIGURE-PREFIX...]. Times are in microseconds.
 * "paired" compares MPI_COMM_WORLD with a spanning communicator of the same ranks. */
#include "measure.h"

enum { largest = 4 << 20, window = 64 };

static MPI_Comm comm;
static MPI_Comm twin = MPI_COMM_NULL;
static int rank;
static int size;
static int bytes;
static char* out;
static char* in;
static MPI_Datatype strided;

/* Between the first rank and the last, which is a child in a merged communicator. */
static void round_trip(int count, MPI_Datatype type) {
  if (rank == 0) MPI_Send(in, count, type, size - 1, 0, comm);
  if (rank == 0 || rank == size - 1) MPI_Recv(in, count, type, size - 1 - rank, 0, comm, MPI_STATUS_IGNORE);
  if (rank == size - 1) MPI_Send(in, count, type, 0, 0, comm);
}

static void send(void) { round_trip(bytes, MPI_BYTE); }
static void send_strided(void) { round_trip(1, strided); }

static void stream(void) {
  MPI_Request requests[window];
  if (rank != 0 && rank != size - 1) return;
  for (int index = 0; index < window; ++index) {
    if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, size - 1, 0, comm, &requests[index]);
    if (rank != 0) MPI_Irecv(in + index * bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[index]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, size - 1, 1, comm, MPI_STATUS_IGNORE);
  if (rank != 0) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, comm);
}

static void barrier(void) { MPI_Barrier(comm); }

/* The root goes round, so that one broadcast cannot hide behind the next. */
static void bcast(void) {
  static int root;
  MPI_Bcast(in, bytes, MPI_BYTE, root = (root + 1) % size, comm);
}

static void allreduce(void) { MPI_Allreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, comm); }
static void alltoall(void) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm); }

typedef struct {
  const char* name;
  void (*step)(void);
  /* How many messages or calls one step stands for. */
  int per_step;
  int most_bytes;
} Pattern;

static int is_wanted(const char* figure, char** prefixes) {
  int wanted = *prefixes == NULL;
  for (; *prefixes != NULL; ++prefixes) wanted |= strncmp(figure, *prefixes, strlen(*prefixes)) == 0;
  return wanted;
}

static MPI_Comm choose(int is_hosts) { return comm = is_hosts ? MPI_COMM_WORLD : twin; }

static void measure(const Pattern* pattern, char** prefixes) {
  char figure[64];
  snprintf(figure, sizeof figure, "%s.%d", pattern->name, bytes);
  if (bytes > pattern->most_bytes || !is_wanted(figure, prefixes)) return;
  MPI_Type_vector(bytes / 8, 1, 2, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);
  if (twin != MPI_COMM_NULL) {
    compare(figure, pattern->step, pattern->per_step, choose);
  } else {
    const double seconds = time_of(pattern->step, comm) / pattern->per_step;
    if (rank == 0) report(figure, seconds * 1e6);
  }
  if (pattern->step == allreduce) require(((double*)in)[bytes / 8 - 1] == size, "the sum");
  MPI_Type_free(&strided);
}

int main(int argc, char** argv) {
  static const Pattern patterns[] = {
      {"send", send, 2, largest},         {"strided", send_strided, 2, largest}, {"stream", stream, window, 8},
      {"barrier", barrier, 1, 8},         {"bcast", bcast, 1, largest},          {"allreduce", allreduce, 1, largest},
      {"alltoall", alltoall, 1, largest},
  };
  static const int sizes[] = {8, 1 << 10, 64 << 10, largest};
  MPI_Init(&argc, &argv);
  if (strcmp(argv[1], "paired") == 0) twin = join_through_port();
  comm = twin != MPI_COMM_NULL ? twin : open_arena(argv);
  rank = rank_in(comm);
  size = size_of(comm);
  out = malloc((size_t)largest * size);
  in = calloc(size, largest);
  for (int index = 0; index < largest / 8 * size; ++index) ((double*)out)[index] = 1;
  for (size_t pattern = 0; pattern < sizeof patterns / sizeof *patterns; ++pattern) {
    for (size_t index = 0; index < sizeof sizes / sizeof *sizes; ++index) {
      bytes = sizes[index];
      measure(&patterns[pattern], argv + 2);
    }
  }
  return MPI_Finalize();
}
