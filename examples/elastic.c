/* A job that grows and shrinks between its steps. It adds up 1 / n^2, a million terms at a step.
 * The solver knows nothing of that: it gets a communicator, and uses it as its world. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { step_count = 5, terms_per_step = 1000000 };
/* How many ranks each step has, on top of those that were launched. Jobs leave whole, the newest first. */
static const int extra_ranks[step_count] = {0, 2, 3, 2, 0};

typedef struct {
  int step;
  double sum;
} State;

static void solve_step(State* state, MPI_Comm world) {
  int rank, size;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  double part = 0;
  for (int term = 1 + rank; term <= terms_per_step; term += size) part += pow(state->step * terms_per_step + term, -2);
  MPI_Allreduce(MPI_IN_PLACE, &part, 1, MPI_DOUBLE, MPI_SUM, world);
  state->sum += part;
  if (rank == 0) printf("step %d ran on %d\n", state->step, size);
}

/* The old ranks and the new ones both call this, with the intercommunicator between them. */
static MPI_Comm unite(MPI_Comm inter, int is_new, State* state) {
  MPI_Comm world;
  MPI_Intercomm_merge(inter, is_new, &world);
  MPI_Comm_disconnect(&inter);
  MPI_Bcast(state, sizeof *state, MPI_BYTE, 0, world);
  return world;
}

/* Gives MPI_COMM_NULL to the ranks that leave. */
static MPI_Comm resize(MPI_Comm world, int change, const char* program, State* state) {
  MPI_Comm next;
  if (change > 0) {
    MPI_Comm_spawn(program, MPI_ARGV_NULL, change, MPI_INFO_NULL, 0, world, &next, MPI_ERRCODES_IGNORE);
    next = unite(next, 0, state);
  } else {
    int rank, size;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_split(world, rank < size + change ? 0 : MPI_UNDEFINED, rank, &next);
  }
  MPI_Comm_disconnect(&world);
  return next;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  State state = {0, 0};
  MPI_Comm parent, world;
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) {
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
  } else {
    world = unite(parent, 1, &state);
  }
  while (world != MPI_COMM_NULL) {
    solve_step(&state, world);
    if (++state.step == step_count) break;
    world = resize(world, extra_ranks[state.step] - extra_ranks[state.step - 1], argv[0], &state);
  }
  int rank = -1;
  if (world != MPI_COMM_NULL) MPI_Comm_rank(world, &rank);
  if (rank == 0) printf("pi is about %.6f\n", sqrt(6 * state.sum));
  return MPI_Finalize();
}
