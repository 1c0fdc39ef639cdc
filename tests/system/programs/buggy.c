/* A parent, and children with the faults that users go after. The role is a spawn key to set, if any. */
#include <signal.h>

#include "scenario.h"

static MPI_Comm spawn_children(int count) {
  return spawn_self(count, "", *role == '\0' ? MPI_INFO_NULL : info_with(role, "true"), MPI_COMM_WORLD);
}

static void talk(void) {
  MPI_Comm other = is_child() ? parent : spawn_children(2);
  if (is_child()) {
    const char* wrapper = getenv("WRAPPED");
    printf("child %d is under %s\n", rank_in(MPI_COMM_WORLD), wrapper == NULL ? "nothing" : wrapper);
    fprintf(stderr, "error of %d\n", rank_in(MPI_COMM_WORLD));
  } else {
    announce("the spawn has returned");
  }
  MPI_Comm_disconnect(&other);
}

/* MPICH's MPI_Init turns buffering off, so the child also says what its output is. */
static void chat(void) {
  MPI_Comm other = is_child() ? parent : spawn_children(1);
  if (is_child()) {
    printf("an unflushed line\n");
    EXPECT(system("test -t 1 && echo on a terminal || echo on a pipe") == 0);
    await_file("go");
    printf("the last line\n");
  }
  MPI_Comm_disconnect(&other);
}

__attribute__((noinline)) static void faulty_function(void) {
  printf("last words\n");
  raise(SIGSEGV);
  announce("FAIL: the child has survived");
}

static void crash(void) {
  if (is_child()) faulty_function();
  return_errors();
  MPI_Comm children = spawn_children(1);
  EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, 0, children, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  MPI_Comm_disconnect(&children);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv, (Scenario[]){SCENARIO(talk), SCENARIO(chat), SCENARIO(crash), {NULL, NULL}});
}
