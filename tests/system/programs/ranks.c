/* A job that uses only its own world, for the tests of `dpm run`. */
#include <signal.h>

#include "scenario.h"

static int world_attribute(int key) {
  int* value = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

static void hello(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  EXPECT(size_of(host) == size && total(rank, MPI_COMM_WORLD) == size * (size - 1) / 2);
  MPI_Comm_free(&host);
  printf("rank %d of %d, program %d (%s), universe %d\n", rank, size, world_attribute(MPI_APPNUM), role,
         world_attribute(MPI_UNIVERSE_SIZE));
}

static void info_env(void) {
  const char* keys[] = {"command", "argv", "maxprocs", "wdir"};
  for (int index = 0; index < 4; ++index) {
    char value[MPI_MAX_INFO_VAL + 1] = "";
    int found = 0;
    MPI_Info_get(MPI_INFO_ENV, keys[index], MPI_MAX_INFO_VAL, value, &found);
    printf("%s=%s\n", keys[index], value);
  }
}

static void stay(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 0) announce("running");
  await_file("go");
}

/* Rank 1 ends in the way that the role names, and the others wait outside MPI for the manager to end them. */
static void lose_a_rank(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) != 1) await_file("never");
  if (has_role("abort")) MPI_Abort(MPI_COMM_WORLD, 42);
  if (has_role("kill")) raise(SIGKILL);
  _exit(atoi(role));
}

static void fail_after_finalize(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Finalize();
  if (rank == 1) {
    write_file("failing", "");
    exit(5);
  }
  await_file("failing");
  nap(100);
  announce("the survivor is done");
  exit(0);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
      SCENARIO(hello), SCENARIO(info_env), SCENARIO(stay), SCENARIO(lose_a_rank), SCENARIO(fail_after_finalize),
      {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
