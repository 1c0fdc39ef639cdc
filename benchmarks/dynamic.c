/* The dynamic process calls: dynamic init|spawn COUNT|merge|connect|idle|memory COUNT. */
#include <malloc.h>

#include "measure.h"

static char** words;
static MPI_Comm parent;

static MPI_Comm spawn_self(int count) {
  MPI_Comm children;
  MPI_Comm_spawn(words[0], words + 1, count, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
  return children;
}

/* Milliseconds until every child has answered. */
static void spawn(int count) {
  int rank = rank_in(MPI_COMM_WORLD);
  if (parent != MPI_COMM_NULL) {
    MPI_Send(&rank, 1, MPI_INT, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
    return;
  }
  enum { most_rounds = 7 };
  const int rounds = count > 4 ? 2 : most_rounds;
  double samples[most_rounds];
  for (int round = 0; round < rounds; ++round) {
    const double start = now();
    MPI_Comm children = spawn_self(count);
    for (int child = 0; child < count; ++child) {
      MPI_Recv(&rank, 1, MPI_INT, child, 0, children, MPI_STATUS_IGNORE);
      require(rank == child, "a child's rank");
    }
    samples[round] = (now() - start) * 1e3;
    MPI_Comm_disconnect(&children);
    const struct timespec until_they_exit = {0, 150000000};
    nanosleep(&until_they_exit, NULL);
  }
  report("first_spawn", samples[0]);
  report("spawn", median(samples + 1, rounds - 1));
}

static void merge(void) {
  enum { rounds = 501 };
  double samples[rounds];
  const int is_child = parent != MPI_COMM_NULL;
  MPI_Comm inter = is_child ? parent : spawn_self(1);
  for (int round = 0; round < rounds; ++round) {
    MPI_Comm merged;
    const double start = now();
    MPI_Intercomm_merge(inter, is_child, &merged);
    samples[round] = (now() - start) * 1e6;
    MPI_Comm_free(&merged);
  }
  if (!is_child) report("merge", median(samples, rounds));
  MPI_Comm_disconnect(&inter);
}

/* Rank 1 connects to rank 0, makes one round trip, and disconnects. Stock Open MPI cannot join two launches. */
static void connect_cycles(void) {
  enum { rounds = 101 };
  double samples[rounds];
  char port[MPI_MAX_PORT_NAME];
  const int serves = rank_in(MPI_COMM_WORLD) == 0;
  if (serves) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  for (int round = 0; round < rounds; ++round) {
    MPI_Comm inter;
    int value = round;
    const double start = now();
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    if (!serves) MPI_Send(&value, 1, MPI_INT, 0, 0, inter);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    if (serves) MPI_Send(&value, 1, MPI_INT, 0, 0, inter);
    MPI_Comm_disconnect(&inter);
    samples[round] = (now() - start) * 1e6;
    require(value == round, "the answer");
  }
  if (!serves) report("connect", median(samples, rounds));
}

/* The percentage of a core that the busier of two ranks uses while they wait for a child's broadcast. */
static void idle(void) {
  int value = 0;
  MPI_Comm inter = parent;
  if (parent == MPI_COMM_NULL) {
    MPI_Comm_spawn(words[0], words + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
  }
  for (int round = 0; round < 20; ++round) MPI_Barrier(inter);
  const struct timespec work = {2, 0};
  if (parent != MPI_COMM_NULL) nanosleep(&work, NULL);
  const double start = now();
  const double used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  MPI_Bcast(&value, 1, MPI_INT, parent != MPI_COMM_NULL ? MPI_ROOT : 0, inter);
  double share = (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used) / (now() - start) * 100;
  MPI_Allreduce(MPI_IN_PLACE, &share, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (parent == MPI_COMM_NULL && rank_in(inter) == 0) report("idle", share);
  MPI_Comm_disconnect(&inter);
}

static double resident_kib(void) {
  char line[128];
  double kib = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status) != NULL) {
    if (strncmp(line, "VmRSS:", 6) == 0) kib = strtod(line + 6, NULL);
  }
  fclose(status);
  return kib;
}

/* KiB in a parent that talks to one of its children. The heap shows differences that pages would hide. */
static void memory(int count) {
  MPI_Comm inter = parent != MPI_COMM_NULL ? parent : spawn_self(count);
  const int talks = parent == MPI_COMM_NULL || rank_in(inter) == 1;
  int value = 0;
  for (int round = 0; talks && round < 1000; ++round) {
    const int peer = parent == MPI_COMM_NULL;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 0, peer, 0, inter, MPI_STATUS_IGNORE);
  }
  if (parent == MPI_COMM_NULL) {
    report("resident", resident_kib());
    report("heap", (double)mallinfo2().uordblks / 1024);
  }
  MPI_Comm_disconnect(&inter);
}

int main(int argc, char** argv) {
  words = argv;
  const double start = now();
  MPI_Init(&argc, &argv);
  const double init = now() - start;
  MPI_Comm_get_parent(&parent);
  const char* mode = argv[1];
  if (strcmp(mode, "init") == 0 && rank_in(MPI_COMM_WORLD) == 0) {
    report("init", init * 1e3);
    report("resident", resident_kib());
  }
  if (strcmp(mode, "spawn") == 0) spawn(number_in(argv[2]));
  if (strcmp(mode, "merge") == 0) merge();
  if (strcmp(mode, "connect") == 0) connect_cycles();
  if (strcmp(mode, "idle") == 0) idle();
  if (strcmp(mode, "memory") == 0) memory(number_in(argv[2]));
  return MPI_Finalize();
}
