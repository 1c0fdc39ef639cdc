/* Messages and collectives from 0 B to 4 MiB: traffic world|paired|SIZE [PATTERN|PATTERN.BYTES...]. Times are in
 * microseconds. "paired" compares MPI_COMM_WORLD with a spanning communicator of the same ranks.
 *
 * As in Intel's MPI Benchmarks, a size is what one rank gives to or gets from one other, the buffers for sending and
 * for receiving are separate, reductions add floats, and the root goes round. */
#include "measure.h"

enum { largest = 4 << 20, longest_window = 64, most_ranks = 64 };

static MPI_Comm comm;
static MPI_Comm twin = MPI_COMM_NULL;
static int rank;
static int size;
static int bytes;
static int floats;
static char* out;
static char* in;
static MPI_Datatype strided;
static int byte_counts[most_ranks];
static int float_counts[most_ranks];
static int displacements[most_ranks];
static MPI_Datatype byte_types[most_ranks];

/* Between the first rank and the last, which is a child in a merged communicator. */
static void round_trip(int count, MPI_Datatype type) {
  if (rank == 0) MPI_Send(out, count, type, size - 1, 0, comm);
  if (rank == 0 || rank == size - 1) MPI_Recv(in, count, type, size - 1 - rank, 0, comm, MPI_STATUS_IGNORE);
  if (rank == size - 1) MPI_Send(out, count, type, 0, 0, comm);
}

static void send(void) { round_trip(bytes, MPI_BYTE); }
static void send_strided(void) { round_trip(1, strided); }

static void sendrecv(void) {
  MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, (rank + size - 1) % size, 0, comm,
               MPI_STATUS_IGNORE);
}

static int window(void) { return bytes * longest_window <= 2 * largest ? longest_window : 2 * largest / bytes; }

static void stream(void) {
  MPI_Request requests[longest_window];
  const int count = window();
  if (rank != 0 && rank != size - 1) return;
  for (int index = 0; index < count; ++index) {
    if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, size - 1, 0, comm, &requests[index]);
    if (rank != 0) MPI_Irecv(in + index * bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[index]);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, size - 1, 1, comm, MPI_STATUS_IGNORE);
  if (rank != 0) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, comm);
}

/* So that one call cannot hide behind the next. */
static int next_root(void) {
  static int root;
  return root = root + 1 == size ? 0 : root + 1;
}

static void barrier(void) { MPI_Barrier(comm); }

static void bcast(void) {
  const int root = next_root();
  MPI_Bcast(rank == root ? out : in, bytes, MPI_BYTE, root, comm);
}

static void gather(void) { MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, next_root(), comm); }
static void scatter(void) { MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, next_root(), comm); }
static void allgather(void) { MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm); }
static void alltoall(void) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm); }

static void gatherv(void) {
  MPI_Gatherv(out, bytes, MPI_BYTE, in, byte_counts, displacements, MPI_BYTE, next_root(), comm);
}

static void scatterv(void) {
  MPI_Scatterv(out, byte_counts, displacements, MPI_BYTE, in, bytes, MPI_BYTE, next_root(), comm);
}

static void allgatherv(void) { MPI_Allgatherv(out, bytes, MPI_BYTE, in, byte_counts, displacements, MPI_BYTE, comm); }

static void alltoallv(void) {
  MPI_Alltoallv(out, byte_counts, displacements, MPI_BYTE, in, byte_counts, displacements, MPI_BYTE, comm);
}

static void alltoallw(void) {
  MPI_Alltoallw(out, byte_counts, displacements, byte_types, in, byte_counts, displacements, byte_types, comm);
}

static void reduce(void) { MPI_Reduce(out, in, floats, MPI_FLOAT, MPI_SUM, next_root(), comm); }
static void allreduce(void) { MPI_Allreduce(out, in, floats, MPI_FLOAT, MPI_SUM, comm); }
static void reduce_scatter(void) { MPI_Reduce_scatter(out, in, float_counts, MPI_FLOAT, MPI_SUM, comm); }
static void reduce_scatter_block(void) { MPI_Reduce_scatter_block(out, in, floats, MPI_FLOAT, MPI_SUM, comm); }
static void scan(void) { MPI_Scan(out, in, floats, MPI_FLOAT, MPI_SUM, comm); }
static void exscan(void) { MPI_Exscan(out, in, floats, MPI_FLOAT, MPI_SUM, comm); }

typedef struct {
  const char* name;
  void (*step)(void);
  /* Its sizes are multiples of this. With 0 it carries no data. */
  int unit;
} Pattern;

/* How many messages or calls one step stands for. */
static int parts_of(const Pattern* pattern) {
  if (pattern->step == stream) return window();
  return pattern->step == send || pattern->step == send_strided ? 2 : 1;
}

static int is_wanted(const Pattern* pattern, const char* figure, char** names) {
  int wanted = *names == NULL;
  for (; *names != NULL; ++names) wanted |= strcmp(*names, figure) == 0 || strcmp(*names, pattern->name) == 0;
  return wanted && (bytes == 0 || (pattern->unit > 0 && bytes % pattern->unit == 0));
}

static MPI_Comm choose(int is_hosts) { return comm = is_hosts ? MPI_COMM_WORLD : twin; }

static void measure(const Pattern* pattern, char** names) {
  char figure[64];
  snprintf(figure, sizeof figure, "%s.%d", pattern->name, bytes);
  if (!is_wanted(pattern, figure, names)) return;
  floats = bytes / (int)sizeof(float);
  for (int other = 0; other < size; ++other) {
    byte_counts[other] = bytes;
    float_counts[other] = floats;
    displacements[other] = other * bytes;
    byte_types[other] = MPI_BYTE;
  }
  MPI_Type_vector(bytes / 8, 1, 2, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);
  if (twin != MPI_COMM_NULL) {
    compare(figure, pattern->step, parts_of(pattern), choose);
    choose(0);
  } else {
    const double seconds = time_of(pattern->step, comm) / parts_of(pattern);
    if (rank == 0) report(figure, seconds * 1e6);
  }
  if (pattern->step == allreduce && floats > 0) {
    ((float*)in)[floats - 1] = 0;
    allreduce();
    require(((float*)in)[floats - 1] == (float)size, "the sum");
  }
  MPI_Type_free(&strided);
}

int main(int argc, char** argv) {
  static const Pattern patterns[] = {
      {"send", send, 1},
      {"sendrecv", sendrecv, 1},
      {"stream", stream, 1},
      {"strided", send_strided, 8},
      {"barrier", barrier, 0},
      {"bcast", bcast, 1},
      {"gather", gather, 1},
      {"gatherv", gatherv, 1},
      {"scatter", scatter, 1},
      {"scatterv", scatterv, 1},
      {"allgather", allgather, 1},
      {"allgatherv", allgatherv, 1},
      {"alltoall", alltoall, 1},
      {"alltoallv", alltoallv, 1},
      {"alltoallw", alltoallw, 1},
      {"reduce", reduce, 4},
      {"allreduce", allreduce, 4},
      {"reduce_scatter", reduce_scatter, 4},
      {"reduce_scatter_block", reduce_scatter_block, 4},
      {"scan", scan, 4},
      {"exscan", exscan, 4},
  };
  MPI_Init(&argc, &argv);
  if (strcmp(argv[1], "paired") == 0) twin = join_through_port();
  comm = twin != MPI_COMM_NULL ? twin : open_arena(argv);
  rank = rank_in(comm);
  size = size_of(comm);
  require(size >= 2 && size <= most_ranks, "the number of ranks");
  const size_t room = (size_t)largest * size;
  out = aligned_alloc(4096, room);
  in = memset(aligned_alloc(4096, room), 0, room);
  for (size_t index = 0; index < room / sizeof(float); ++index) ((float*)out)[index] = 1;
  for (size_t pattern = 0; pattern < sizeof patterns / sizeof *patterns; ++pattern) {
    for (bytes = 0; bytes <= largest; bytes = bytes == 0 ? 1 : 4 * bytes) measure(&patterns[pattern], argv + 2);
  }
  return MPI_Finalize();
}
