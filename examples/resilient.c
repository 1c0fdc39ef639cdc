/* A solver that loses ranks, replaces them, and gets the result of an undisturbed run.
 *
 *     dpm run --resilient -n 6 resilient [STEP:RANK]...     has each such rank killed at that step
 *
 * Heat spreads round a ring, of which each rank has a piece. At a checkpoint, a rank copies its piece to its own memory
 * and to that of its right-hand neighbour. */
#include <dpm.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { cell_count = 500, step_count = 400, checkpoint_interval = 50, nowhere = -1 };

typedef struct {
  int step;
  /* The first and the last are copies of the neighbours' cells. */
  double cells[cell_count + 2];
} Piece;

static Piece piece, saved, saved_for_left;
static MPI_Comm world;
static int size;
/* This process's rank in the world. A replacement has none until it has been given a piece. */
static int place = nowhere;

static int left_of(int rank) { return (rank + size - 1) % size; }
static int right_of(int rank) { return (rank + 1) % size; }

/* Gives all survivors the same answer. A rank that has had an error first wakes those that may be waiting for it. */
static int all_succeeded(int error) {
  if (error) MPIX_Comm_revoke(world);
  int is_fine = !error;
  return MPIX_Comm_agree(world, &is_fine) == MPI_SUCCESS && is_fine;
}

static int shift(const void* out, int to, void* in, int from, int bytes) {
  return MPI_Sendrecv(out, bytes, MPI_BYTE, to, 0, in, bytes, MPI_BYTE, from, 0, world, MPI_STATUS_IGNORE);
}

static Piece first_piece(int rank) {
  Piece first = {0};
  for (int cell = 1; cell <= cell_count; ++cell) first.cells[cell] = (rank * cell_count + cell) % 347 < 40 ? 100 : 0;
  return first;
}

static int advance(void) {
  double* cells = piece.cells;
  int error = shift(&cells[cell_count], right_of(place), &cells[0], left_of(place), sizeof *cells);
  if (!error) error = shift(&cells[1], left_of(place), &cells[cell_count + 1], right_of(place), sizeof *cells);
  double before = cells[0];
  for (int cell = 1; cell <= cell_count; ++cell) {
    const double here = cells[cell];
    cells[cell] = (before + 2 * here + cells[cell + 1]) / 4;
    before = here;
  }
  ++piece.step;
  return error;
}

/* The new checkpoint replaces the old one on all ranks, or on none. */
static int checkpoint(int rank, int error) {
  Piece from_left;
  if (!error) error = shift(&piece, right_of(rank), &from_left, left_of(rank), sizeof piece);
  if (!all_succeeded(error)) return 0;
  saved = piece;
  saved_for_left = from_left;
  place = rank;
  return 1;
}

static void become(MPI_Comm next) {
  MPI_Comm_free(&world);
  world = next;
}

/* The survivors and the replacements both call this. Whether it has succeeded is the same for all. */
static int merge(MPI_Comm inter, int is_new) {
  MPI_Comm merged;
  const int error = MPI_Intercomm_merge(inter, is_new, &merged);
  MPI_Comm_free(&inter);
  if (!error) become(merged);
  return !error;
}

static int refill(const char* program) {
  MPI_Comm next;
  MPIX_Comm_shrink(world, &next);
  become(next);
  int survivors;
  MPI_Comm_size(world, &survivors);
  if (survivors == size) return 1;
  if (MPI_Comm_spawn(program, MPI_ARGV_NULL, size - survivors, MPI_INFO_NULL, 0, world, &next, MPI_ERRCODES_IGNORE)) {
    return 0;
  }
  return merge(next, 0);
}

/* Shrinking and merging keep the order, so the replacements are the last ranks. They take the empty places in turn. */
static int choose_rank(const int* is_held) {
  if (place != nowhere) return place;
  int own, last = size;
  MPI_Comm_rank(world, &own);
  for (int rank = size - 1;; --rank) {
    if (!is_held[rank] && --last == own) return rank;
  }
}

/* Goes back to the last checkpoint, or to the start if a piece and its copy are both lost. */
static int fetch_piece(int rank, const int* is_held) {
  for (int other = 0; other < size; ++other) {
    if (is_held[other] || is_held[right_of(other)]) continue;
    piece = first_piece(rank);
    return MPI_SUCCESS;
  }
  piece = saved;
  const int to = is_held[left_of(rank)] ? MPI_PROC_NULL : left_of(rank);
  return shift(&saved_for_left, to, &piece, is_held[rank] ? MPI_PROC_NULL : right_of(rank), sizeof piece);
}

/* In a world of the old size: gives each rank its old number, and its piece. */
static int restore(void) {
  int is_held[size];
  for (int rank = 0; rank < size; ++rank) is_held[rank] = rank == place;
  if (!all_succeeded(MPI_Allreduce(MPI_IN_PLACE, is_held, size, MPI_INT, MPI_MAX, world))) return 0;
  const int rank = choose_rank(is_held);
  MPI_Comm ordered;
  if (MPI_Comm_split(world, 0, rank, &ordered)) return 0;
  become(ordered);
  if (!checkpoint(rank, fetch_piece(rank, is_held))) return 0;
  if (rank == 0) printf("running from step %d\n", piece.step);
  return 1;
}

/* More ranks may die meanwhile, the replacements too. */
static void recover(const char* program) {
  while (!refill(program) || !restore()) continue;
}

static void have_accidents(char** accidents) {
  char now[32];
  snprintf(now, sizeof now, "%d:%d", piece.step, place);
  for (; *accidents != NULL; ++accidents) {
    if (strcmp(*accidents, now) == 0) raise(SIGKILL);
  }
}

static int run_to_checkpoint(char** accidents) {
  int error = MPI_SUCCESS;
  for (int step = 0; step < checkpoint_interval && !error; ++step) {
    have_accidents(accidents);
    error = advance();
  }
  return checkpoint(place, error);
}

/* The checksum depends on every bit of every cell. */
static int report(void) {
  unsigned long long checksum = place, bits;
  for (int cell = 1; cell <= cell_count; ++cell) {
    memcpy(&bits, &piece.cells[cell], sizeof bits);
    checksum = checksum * 1099511628211U + bits;
  }
  if (!all_succeeded(MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UNSIGNED_LONG_LONG, MPI_BXOR, world))) return 0;
  if (place == 0) printf("after %d steps on %d ranks, the checksum is %016llx\n", piece.step, size, checksum);
  return 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  /* Unlike a duplicate, this cannot fail if a rank is dead already. */
  MPIX_Comm_shrink(MPI_COMM_WORLD, &world);
  if (parent == MPI_COMM_NULL) {
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &place);
    saved = first_piece(place);
    saved_for_left = first_piece(left_of(place));
    recover(argv[0]);
  } else {
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    /* If this fails, the survivors spawn others. */
    if (!merge(parent, 1)) return MPI_Finalize();
    MPI_Comm_size(world, &size);
    if (!restore()) recover(argv[0]);
  }
  for (int is_done = 0; !is_done;) {
    const int is_fine = piece.step < step_count ? run_to_checkpoint(argv + 1) : (is_done = report());
    if (!is_fine) recover(argv[0]);
  }
  return MPI_Finalize();
}
