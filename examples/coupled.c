/* Two solvers on different MPIs. Each finds the steady heat in one half of a rod, whose ends are at 0 and 100 degrees,
 * and they swap the temperatures at the seam.
 *
 *     coupled PROGRAM MPI    where PROGRAM is this example as built for the other MPI, openmpi or mpich
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { cells = 8 };

#ifdef OPEN_MPI
static const char own_mpi[] = "Open MPI";
#else
static const char own_mpi[] = "MPICH";
#endif

/* Cell 0 is the rod's end, and the last is the other solver's. Returns the temperature at the seam. */
static double solve(double at_end, MPI_Comm other) {
  double heat[cells + 2] = {at_end};
  for (double change = 1, theirs = 1; fmax(change, theirs) > 1e-6;) {
    change = 0;
    for (int cell = 1; cell <= cells; ++cell) {
      const double mean = (heat[cell - 1] + heat[cell + 1]) / 2;
      change = fmax(change, fabs(mean - heat[cell]));
      heat[cell] = mean;
    }
    MPI_Sendrecv(&heat[cells], 1, MPI_DOUBLE, 0, 0, &heat[cells + 1], 1, MPI_DOUBLE, 0, 0, other, MPI_STATUS_IGNORE);
    MPI_Allreduce(&change, &theirs, 1, MPI_DOUBLE, MPI_MAX, other);
  }
  return (heat[cells] + heat[cells + 1]) / 2;
}

static MPI_Comm start_other(const char* program, const char* its_mpi) {
  MPI_Info info;
  MPI_Comm other;
  MPI_Info_create(&info);
  MPI_Info_set(info, "personality", its_mpi);
  MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, info, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&info);
  return other;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  const int is_first = other == MPI_COMM_NULL;
  if (is_first && argc != 3) {
    fprintf(stderr, "usage: coupled PROGRAM openmpi|mpich\n");
    MPI_Finalize();
    return 2;
  }
  if (is_first) other = start_other(argv[1], argv[2]);
  const double seam = solve(is_first ? 0 : 100, other);
  printf("the solver on %s finds %.2f degrees at the seam\n", own_mpi, seam);
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}
