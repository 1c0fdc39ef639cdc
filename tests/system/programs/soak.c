/* Long runs of spawns, connections and kills. Each scenario takes a count, and prints its footprint as it goes. */
#include <dirent.h>
#include <malloc.h>
#include <signal.h>

#include "scenario.h"

enum { longest = 1 << 18 };
static unsigned words[longest];

static int count_given(void) { return (int)strtol(role, NULL, 10); }

static void print_footprint(int step, int steps) {
  if ((step + 1) % (steps / 10) != 0) return;
  /* The last peer's sockets and mappings go when its end is noticed. */
  nap(300);
  int descriptors = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder) != NULL) ++descriptors;
  closedir(folder);
  int mappings = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int letter = 0; letter != EOF; letter = getc(maps)) mappings += letter == '\n';
  fclose(maps);
  printf("footprint %d %d %zu\n", descriptors, mappings, mallinfo2().uordblks / 1024);
  fflush(stdout);
}

/* Both sides send words that depend on the seed and on their place. Any that arrive without an error are right. */
static int swap_words(MPI_Comm inter, int rank, unsigned seed, int count) {
  for (int index = 0; index < count; ++index) words[index] = seed * 2654435761U + index;
  const int code = MPI_Sendrecv_replace(words, count, MPI_UNSIGNED, rank, 0, rank, 0, inter, MPI_STATUS_IGNORE);
  for (int index = 0; code == MPI_SUCCESS && index < count; ++index) EXPECT(words[index] == seed * 2654435761U + index);
  return code;
}

/* One in four is long enough for a rendezvous. */
static int length_for(unsigned seed) { return seed % 4 == 3 ? (int)(seed * 7919 % longest) : 2; }

static MPI_Comm spawn_with_seed(int seed, int ranks, int* code) {
  char text[16];
  snprintf(text, sizeof text, "%d", seed);
  char* child_words[] = {scenario_name, text, NULL};
  MPI_Comm child;
  *code = MPI_Comm_spawn(self, child_words, ranks, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
  return child;
}

static void talk_and_part(MPI_Comm inter, int seed) {
  EXPECT(swap_words(inter, 0, seed, length_for(seed)) == MPI_SUCCESS);
  (seed % 3 == 0 ? MPI_Comm_free : MPI_Comm_disconnect)(&inter);
}

static void spawns(void) {
  if (is_child()) talk_and_part(parent, count_given());
  for (int step = 0, code = 0; !is_child() && step < count_given(); ++step) {
    talk_and_part(spawn_with_seed(step, 1, &code), step);
    print_footprint(step, count_given());
  }
}

/* The second argument is "server" or "client". A server takes the count from each of however many clients. */
static void connections(void) {
  char port[MPI_MAX_PORT_NAME];
  const int serves = strcmp(arguments[1], "server") == 0;
  if (serves) {
    MPI_Open_port(MPI_INFO_NULL, port);
    write_file("port", port);
    await_file("accept");
  }
  read_file("port", port, sizeof port);
  for (int step = 0; step < count_given(); ++step) {
    MPI_Comm inter;
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    if (serves) send_int(step, 0, inter);
    talk_and_part(inter, serves ? step : receive_int(0, inter));
    if (serves) print_footprint(step, count_given());
  }
}

/* Every kind of traffic, until something fails. */
static int work_until_failure(MPI_Comm inter) {
  int code = MPI_SUCCESS;
  for (unsigned round = 0; code == MPI_SUCCESS; ++round) {
    for (int rank = 0; code == MPI_SUCCESS && rank < remote_size_of(inter); ++rank) {
      code = swap_words(inter, rank, round, length_for(round));
    }
    MPI_Comm merged;
    if (code != MPI_SUCCESS || (code = MPI_Intercomm_merge(inter, is_child(), &merged)) != MPI_SUCCESS) break;
    int sum = 1;
    code = MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, merged);
    EXPECT(code != MPI_SUCCESS || sum == size_of(merged));
    EXPECT(MPI_Comm_disconnect(&merged) == MPI_SUCCESS);
  }
  return code;
}

/* Each child has the kernel kill it up to 80 ms for each rank after its start, which is before, in or after its
 * MPI_Init. The first to die takes the rest of its job with it. */
static int ranks_for(int seed) { return seed % 3 == 2 ? 3 : 1; }

static void arrange_death(int seed) {
  const char* rank = getenv(getenv("PMIX_RANK") != NULL ? "PMIX_RANK" : "PMI_RANK");
  const unsigned moment = (seed * 4U + (unsigned)strtol(rank, NULL, 10)) * 2654435761U;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec delay = {.it_value = {0, 1 + (long)(moment % (80000000U * ranks_for(seed)))}};
  timer_t timer;
  EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &delay, NULL) == 0);
}

/* A transport's first use takes a descriptor for good, and no doomed child is sure to live that long. */
static void start_transport(void) {
  int code = MPI_SUCCESS;
  talk_and_part(is_child() ? parent : spawn_with_seed(3, 1, &code), 3);
}

static void kills(void) {
  if (getenv("DOOMED") == NULL) start_transport();
  if (is_child() && getenv("DOOMED") == NULL) return;
  if (is_child()) {
    /* A sibling has died, and this rank is about to be killed. */
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    EXPECT(work_until_failure(parent) != MPI_SUCCESS && size_of(parent) > 1);
    for (;;) pause();
  }
  return_errors();
  setenv("DOOMED", "1", 1);
  int failed_spawns = 0;
  for (int step = 0; step < count_given(); ++step) {
    int code = MPI_SUCCESS;
    MPI_Comm child = spawn_with_seed(step, ranks_for(step), &code);
    if (code != MPI_SUCCESS) {
      EXPECT_ERROR(code, MPI_ERR_SPAWN, "");
      ++failed_spawns;
    } else {
      EXPECT_ERROR(work_until_failure(child), PEER_DIED, "has failed");
      EXPECT(MPI_Comm_disconnect(&child) == MPI_SUCCESS);
    }
    print_footprint(step, count_given());
  }
  printf("%d of the kills came before the spawn had succeeded\n", failed_spawns);
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {SCENARIO(spawns), SCENARIO(connections), SCENARIO(kills), {NULL, NULL}};
  if (getenv("DOOMED") != NULL) arrange_death((int)strtol(argv[2], NULL, 10));
  return run_scenario(argc, argv, scenarios);
}
