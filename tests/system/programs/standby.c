/* Repeats spawns, and prints whether each got children that had been started before it: "warm" or "cold".
 * The test copies this program to ./worker, and gives its folder in HOME. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/stat.h>

#include "scenario.h"

static double start_time;
static char births[4096];
static char command[4096];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void worker(void) {
  MPI_Send(&start_time, 1, MPI_DOUBLE, 0, 0, parent);
  MPI_Comm_disconnect(&parent);
}

/* Each worker adds a byte to the file before MPI_Init. */
static void await_births(int count) {
  for (struct stat file; stat(births, &file) != 0 || file.st_size < count;) nap(2);
}

static void spawn(int count, const char* word, MPI_Info info) {
  const double call_time = now();
  MPI_Comm workers;
  MPI_Comm_spawn(command, (char*[]){"worker", (char*)word, NULL}, count, info, 0, MPI_COMM_SELF, &workers,
                 MPI_ERRCODES_IGNORE);
  int warm = 0;
  for (int rank = 0; rank < count; ++rank) {
    double started = 0;
    MPI_Recv(&started, 1, MPI_DOUBLE, rank, 0, workers, MPI_STATUS_IGNORE);
    warm += started < call_time;
  }
  MPI_Comm_disconnect(&workers);
  fprintf(stderr, "%s\n", warm == count ? "warm" : warm == 0 ? "cold" : "mixed");
}

/* KEY CHANGE: two spawns with that value of dpm_standby, or "" for none. Between them comes the test's "go", and the
 * change. */
static void twice(void) {
  MPI_Info info = info_with(*role != '\0' ? "dpm_standby" : "unknown", *role != '\0' ? role : "key");
  spawn(2, "first", info);
  await_file("go");
  const char* change = arguments[1];
  if (strcmp(change, "folder") == 0) EXPECT(chdir("tmp") == 0);
  if (strcmp(change, "environment") == 0) setenv("NOVELTY", "1", 1);
  if (strcmp(change, "env_key") == 0) MPI_Info_set(info, "env", "NOVELTY=1");
  if (strcmp(change, "placement") == 0) MPI_Info_set(info, "bind_to", "hwthread:overload-allowed");
  if (strcmp(change, "output") == 0) EXPECT(freopen("elsewhere", "w", stdout) != NULL);
  spawn(strcmp(change, "size") == 0 ? 1 : 2, strcmp(change, "arguments") == 0 ? "second" : "first", info);
  MPI_Info_free(&info);
}

static void various(void) {
  for (char word[] = "1"; *word <= '6'; ++*word) spawn(1, word, MPI_INFO_NULL);
  await_births(12);
  announce("done");
  await_file("go");
  spawn(1, "5", MPI_INFO_NULL);
  spawn(1, "1", MPI_INFO_NULL);
}

/* Without a pause, so that a spawn may find its job still starting. */
static void hurried(void) {
  for (int round = 0; round < 8; ++round) spawn(2, "same", MPI_INFO_NULL);
}

int main(int argc, char** argv) {
  start_time = now();
  snprintf(births, sizeof births, "%s/births", getenv("HOME"));
  snprintf(command, sizeof command, "%s/worker", getenv("HOME"));
  if (argc > 1 && strcmp(argv[1], "worker") == 0) {
    const int file = open(births, O_WRONLY | O_APPEND | O_CREAT, 0600);
    EXPECT(write(file, "x", 1) == 1 && close(file) == 0);
  }
  const Scenario scenarios[] = {SCENARIO(worker), SCENARIO(twice), SCENARIO(various), SCENARIO(hurried), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
