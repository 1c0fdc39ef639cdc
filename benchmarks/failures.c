/* Milliseconds from a failure until those that it concerns know of it. The processes are on one host, and share a
 * clock. */
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "measure.h"

static char* program;
static MPI_Comm parent;

static int try_spawn(char* role, MPI_Comm* child) {
  char* words[] = {role, NULL};
  return MPI_Comm_spawn(program, words, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, child, MPI_ERRCODES_IGNORE);
}

static MPI_Comm spawn(char* role) {
  MPI_Comm child;
  require(try_spawn(role, &child) == MPI_SUCCESS, "a spawn");
  return child;
}

static void tell(double value, MPI_Comm comm) { MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, comm); }

static double hear(MPI_Comm comm) {
  double value = 0;
  require(MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS, "a receive");
  return value;
}

/* Tells the parent of a moment by which its wait will be asleep, and returns then. */
static void await_moment(void) {
  enum { milliseconds = 100 };
  tell(now() + milliseconds * 1e-3, parent);
  poll(NULL, 0, milliseconds);
}

static double exit_before_init(void) {
  MPI_Comm child;
  const double start = now();
  require(try_spawn("exits", &child) != MPI_SUCCESS, "a failed spawn");
  return now() - start;
}

static double killed_peer(void) {
  MPI_Comm child = spawn("dies");
  const double death = hear(child);
  require(MPI_Barrier(child) != MPI_SUCCESS, "a failed barrier");
  const double delay = now() - death;
  MPI_Comm_disconnect(&child);
  return delay;
}

static double killed_server(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm child = spawn("serves");
  MPI_Comm never;
  MPI_Recv(port, sizeof port, MPI_CHAR, 0, 0, child, MPI_STATUS_IGNORE);
  const double death = hear(child);
  require(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &never) != MPI_SUCCESS, "a failed connect");
  const double delay = now() - death;
  MPI_Comm_disconnect(&child);
  return delay;
}

static double orphan(void) {
  MPI_Comm child = spawn("raises");
  struct pollfd grandchild = {pidfd_open((pid_t)hear(child), 0), POLLIN, 0};
  const double death = hear(child);
  require(grandchild.fd >= 0 && poll(&grandchild, 1, 10000) == 1, "the end of an orphan");
  const double delay = now() - death;
  close(grandchild.fd);
  MPI_Comm_disconnect(&child);
  return delay;
}

static void play(const char* role) {
  if (strcmp(role, "computes") == 0) {
    tell(getpid(), parent);
    pause();
  }
  if (strcmp(role, "raises") == 0) tell(hear(spawn("computes")), parent);
  if (strcmp(role, "serves") == 0) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Send(port, sizeof port, MPI_CHAR, 0, 0, parent);
  }
  await_moment();
  raise(SIGKILL);
}

static void report_worst(const char* figure, double (*trial)(void)) {
  double worst = 0;
  for (int round = 0; round < 5; ++round) {
    const double delay = trial();
    if (delay > worst) worst = delay;
  }
  report(figure, worst * 1e3);
}

int main(int argc, char** argv) {
  program = argv[0];
  if (argc > 1 && strcmp(argv[1], "exits") == 0) return 3;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) play(argv[1]);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  report_worst("exit_before_init", exit_before_init);
  report_worst("killed_peer", killed_peer);
  report_worst("killed_server", killed_server);
  report_worst("orphan", orphan);
  return MPI_Finalize();
}
