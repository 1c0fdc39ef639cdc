/* The heap that MPI_Iallreduce with an operation of the user's takes on the rank that needs most, in operands of 4 MiB.
 * The first argument is as for open_arena(). */
#include <malloc.h>

#include "measure.h"

enum { length = 1 << 20 };
static int operand[length], result[length];
static size_t most_heap;

static size_t heap(void) {
  const struct mallinfo2 use = mallinfo2();
  return use.uordblks + use.hblkhd;
}

static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  if (heap() > most_heap) most_heap = heap();
  for (int index = 0; index < *count; ++index) ((int*)inout)[index] += ((const int*)in)[index];
}

int main(int argc, char** argv) {
  enum { runs = 5 };
  MPI_Init(&argc, &argv);
  MPI_Comm arena = open_arena(argv);
  MPI_Op op;
  MPI_Op_create(add, 0, &op);
  for (int index = 0; index < length; ++index) operand[index] = 1;
  double buffers[runs], milliseconds[runs];
  for (int run = 0; run < runs; ++run) {
    MPI_Request request;
    MPI_Barrier(arena);
    const size_t before = most_heap = heap();
    const double start = now();
    MPI_Iallreduce(operand, result, length, MPI_INT, op, arena, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    buffers[run] = (double)(most_heap - before) / sizeof operand;
    MPI_Allreduce(MPI_IN_PLACE, &buffers[run], 1, MPI_DOUBLE, MPI_MAX, arena);
    milliseconds[run] = (now() - start) * 1e3;
    require(result[0] == size_of(arena) && result[length - 1] == size_of(arena), "the sum");
  }
  if (rank_in(arena) == 0) {
    report("buffers", median(buffers, runs));
    report("time", median(milliseconds, runs));
  }
  return MPI_Finalize();
}
