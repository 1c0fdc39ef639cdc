/* A manager spawns four workers, which integrate 4 / (1 + x^2) from 0 to 1 between them. The answer is pi.
 * It is plain MPI: only its link line mentions libdpm. An argument names another program to be the workers. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { worker_count = 4 };

static void work(MPI_Comm manager) {
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long strips;
  MPI_Bcast(&strips, 1, MPI_LONG, 0, manager);

  double area = 0;
  for (long strip = rank; strip < strips; strip += size) {
    const double x = (strip + 0.5) / strips;
    area += 4 / (1 + x * x) / strips;
  }
  MPI_Reduce(&area, NULL, 1, MPI_DOUBLE, MPI_SUM, 0, manager);
  MPI_Comm_disconnect(&manager);
}

static double manage(const char* program) {
  const double start = MPI_Wtime();
  MPI_Comm workers;
  MPI_Comm_spawn(program, MPI_ARGV_NULL, worker_count, MPI_INFO_NULL, 0, MPI_COMM_SELF, &workers, MPI_ERRCODES_IGNORE);
  printf("spawned %d workers in %.0f ms\n", worker_count, 1000 * (MPI_Wtime() - start));

  long strips = 1000000;
  double pi;
  MPI_Bcast(&strips, 1, MPI_LONG, MPI_ROOT, workers);
  MPI_Reduce(NULL, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_ROOT, workers);
  MPI_Comm_disconnect(&workers);
  printf("they found that pi is %.10f\n", pi);
  return pi;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  int is_right = 1;
  if (parent == MPI_COMM_NULL) {
    is_right = fabs(manage(argc > 1 ? argv[1] : argv[0]) - acos(-1)) < 1e-9;
  } else {
    work(parent);
  }
  MPI_Finalize();
  return is_right ? 0 : 1;
}
