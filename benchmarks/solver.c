/* solver SIDE STEPS: Jacobi sweeps over SIDE x SIDE cells on each rank, with a halo exchange and a global residual in
 * each. It reports microseconds for a sweep. With no steps it is a job that only starts, counts its ranks and ends. */
#include "measure.h"

static int side;
static double* grid;
static double* next;

static double* row(double* cells, int index) { return cells + (size_t)index * side; }

static void exchange(int sent, int to, int received, int from) {
  MPI_Sendrecv(row(grid, sent), side, MPI_DOUBLE, to, 0, row(grid, received), side, MPI_DOUBLE, from, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static double sweep(int above, int below) {
  exchange(1, above, side + 1, below);
  exchange(side, below, 0, above);
  double residual = 0;
  for (int y = 1; y <= side; ++y) {
    const double* cells = row(grid, y);
    for (int x = 1; x < side - 1; ++x) {
      const double mean = 0.25 * (cells[x - 1] + cells[x + 1] + cells[x - side] + cells[x + side]);
      residual += (mean - cells[x]) * (mean - cells[x]);
      row(next, y)[x] = mean;
    }
  }
  double* const old = grid;
  grid = next;
  next = old;
  MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return residual;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  const int steps = number_in(argv[2]);
  side = number_in(argv[1]);
  grid = calloc((size_t)(side + 2) * side, sizeof *grid);
  next = calloc((size_t)(side + 2) * side, sizeof *next);
  for (int y = 1; y <= side; ++y) row(grid, y)[0] = row(next, y)[0] = 1 + rank;

  int ranks = 1;
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  require(ranks == size, "the number of ranks");
  double residual = 0;
  const double start = now();
  for (int step = 0; step < steps; ++step)
    residual = sweep(rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL);
  if (rank == 0 && steps > 0) report("sweep", (now() - start) / steps * 1e6);
  if (rank == 0) report("residual", residual);
  return MPI_Finalize();
}
