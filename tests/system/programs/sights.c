/* Jobs that wait in known calls, for dpm ps and dpm kill to find. */
#include <signal.h>

#include "scenario.h"

static void note_signal(int number) {
  (void)number;
  if (write(STDOUT_FILENO, "signalled\n", 10) < 0) _exit(1);
}

static void accept_for_ever(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm client;
  MPI_Open_port(MPI_INFO_NULL, port);
  write_file("port", port);
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &client);
}

/* The root's rank 0 waits for the children. Of those, one accepts and one waits for a grandchild, which computes. */
static void family(void) {
  signal(SIGUSR1, note_signal);
  return_errors();
  if (!is_child()) {
    MPI_Comm children = spawn_self(2, "child \033[2J\xff", MPI_INFO_NULL, MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0) {
      EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, 0, children, MPI_STATUS_IGNORE) != MPI_SUCCESS);
      announce("the children have gone");
    }
    MPI_Comm_disconnect(&children);
  } else if (has_role("grandchild")) {
    await_file("never");
  } else if (rank_in(MPI_COMM_WORLD) == 0) {
    accept_for_ever();
  } else {
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, spawn_self(1, "grandchild", MPI_INFO_NULL, MPI_COMM_SELF), &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    await_file("never");
  }
}

/* Publishes each argument. */
static void publisher(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  for (char** service = arguments; *service != NULL; ++service) MPI_Publish_name(*service, MPI_INFO_NULL, port);
  write_file("port", port);
  await_file("go");
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv, (Scenario[]){SCENARIO(family), SCENARIO(publisher), {NULL, NULL}});
}
