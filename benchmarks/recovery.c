/* recovery ROUNDS: milliseconds from the kill of a rank until every survivor has a shrunk communicator, and until every
 * rank has a world of the old size. It is plain ULFM. The processes are on one host, and share a clock. */
#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#ifndef MPIX_ERR_PROC_FAILED
#include <dpm.h>
#endif
#include <signal.h>

#include "measure.h"

static MPI_Comm world;

static void succeed(int code) { require(code == MPI_SUCCESS, "a step of the recovery"); }

static void merge(MPI_Comm inter, int is_new) {
  succeed(MPI_Intercomm_merge(inter, is_new, &world));
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
}

/* The victim waits until the last round's work is over, and any standby has started. Gives the time of its death. */
static double lose_a_rank(void) {
  double death = now() + 0.3;
  succeed(MPI_Bcast(&death, 1, MPI_DOUBLE, 0, world));
  if (rank_in(world) == size_of(world) / 2) {
    const struct timespec time = {(time_t)death, (long)((death - (double)(time_t)death) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    raise(SIGKILL);
  }
  require(MPI_Barrier(world) != MPI_SUCCESS, "a failed barrier");
  return death;
}

/* The ranks that are done sleep, so as to leave the cores to those that are not. Gives how many rounds are over. */
static int report_round(int round, double death, double shrunk, double whole) {
  const struct timespec pause = {0, 50000000};
  nanosleep(&pause, NULL);
  double latest[] = {round, death, shrunk, whole};
  succeed(MPI_Allreduce(MPI_IN_PLACE, latest, 4, MPI_DOUBLE, MPI_MAX, world));
  char figure[32];
  for (int index = 2; index < 4 && rank_in(world) == 0; ++index) {
    snprintf(figure, sizeof figure, "%s.%d", index == 2 ? "shrunk" : "whole", round);
    report(figure, (latest[index] - latest[1]) * 1e3);
  }
  return (int)latest[0] + 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm inter, survivors;
  MPI_Comm_get_parent(&inter);
  int round = 0;
  if (inter == MPI_COMM_NULL) {
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  } else {
    merge(inter, 1);
    round = report_round(0, 0, 0, now());
  }
  while (round < number_in(argv[1])) {
    const double death = lose_a_rank();
    MPIX_Comm_revoke(world);
    succeed(MPIX_Comm_shrink(world, &survivors));
    const double shrunk = now();
    succeed(MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, survivors, &inter, MPI_ERRCODES_IGNORE));
    merge(inter, 0);
    round = report_round(round, death, shrunk, now());
  }
  return MPI_Finalize();
}
