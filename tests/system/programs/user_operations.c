/* Nonblocking and persistent reductions with an operation of the user's, on operands that are too large to gather. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>

#include "merged.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

enum { length = 1 << 18, ranks = 8 };
static uint32_t operand[length], result[length];
static pthread_t main_thread;
static MPI_Op append;
static size_t most_heap;

static size_t heap(void) {
  const struct mallinfo2 use = mallinfo2();
  return use.uordblks + use.hblkhd;
}

/* Joins strings of hexadecimal digits other than 0, so the order matters. */
static void append_digits(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  EXPECT(pthread_equal(pthread_self(), main_thread));
  if (heap() > most_heap) most_heap = heap();
  const uint32_t* left = in;
  uint32_t* right = inout;
  for (int index = 0; index < *count; ++index)
    right[index] |= left[index] << (35 - __builtin_clz(right[index])) / 4 * 4;
}

static uint32_t digit(int rank, int index) { return 1 + (rank + index) % 15; }

static void fill(int rank) {
  for (int index = 0; index < length; ++index) operand[index] = digit(rank, index);
}

/* The result has `count` items from `offset` on, of the first `operands` ranks. */
static void expect_result(int operands, int offset, int count) {
  for (int index = 0; index < count; ++index) {
    uint32_t expected = 0;
    for (int rank = 0; rank < operands; ++rank) expected = expected << 4 | digit(rank, offset + index);
    EXPECT(result[index] == expected);
  }
}

enum { allreduce, persistent, reduce, scan, exscan, scatter_evenly, scatter_to_one, kinds };

static MPI_Request start(int kind, MPI_Comm comm) {
  const int counts[ranks] = {0, length};
  MPI_Request request = MPI_REQUEST_NULL;
  fill(rank_in(comm));
  if (kind == allreduce) SUCCEED(MPI_Iallreduce(operand, result, length, MPI_UINT32_T, append, comm, &request));
  if (kind == persistent) {
    SUCCEED(MPI_Allreduce_init(operand, result, length, MPI_UINT32_T, append, comm, MPI_INFO_NULL, &request));
    SUCCEED(MPI_Start(&request));
  }
  if (kind == reduce) SUCCEED(MPI_Ireduce(operand, result, length, MPI_UINT32_T, append, 1, comm, &request));
  if (kind == scan) SUCCEED(MPI_Iscan(operand, result, length, MPI_UINT32_T, append, comm, &request));
  if (kind == exscan) SUCCEED(MPI_Iexscan(operand, result, length, MPI_UINT32_T, append, comm, &request));
  if (kind == scatter_evenly) {
    SUCCEED(MPI_Ireduce_scatter_block(operand, result, length / size_of(comm), MPI_UINT32_T, append, comm, &request));
  }
  if (kind == scatter_to_one)
    SUCCEED(MPI_Ireduce_scatter(operand, result, counts, MPI_UINT32_T, append, comm, &request));
  return request;
}

/* The operand is overwritten at once, while others may still have to receive it. */
static void finish(int kind, MPI_Comm comm, MPI_Request request) {
  const int rank = rank_in(comm), size = size_of(comm);
  SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
  memset(operand, 0, sizeof operand);
  if (kind == persistent) SUCCEED(MPI_Request_free(&request));
  if (kind == allreduce || kind == persistent) expect_result(size, 0, length);
  if ((kind == reduce || kind == scatter_to_one) && rank == 1) expect_result(size, 0, length);
  if (kind == scan || (kind == exscan && rank > 0)) expect_result(rank + (kind == scan), 0, length);
  if (kind == scatter_evenly) expect_result(size, length / size * rank, length / size);
}

static MPI_Comm begin(int children) {
  main_thread = pthread_self();
  MPI_Op_create(append_digits, 0, &append);
  return grow(children);
}

static void few_buffers(void) {
  MPI_Comm all = begin(ranks - 1);
  for (int kind = 0; kind < kinds; ++kind) {
    /* The first run makes the links. */
    size_t before = 0;
    for (int run = 0; run < 2; ++run) {
      SUCCEED(MPI_Barrier(all));
      most_heap = before = heap();
      finish(kind, all, start(kind, all));
    }
    EXPECT(most_heap - before < 4 * sizeof operand);
  }
  SUCCEED(MPI_Barrier(all));
}

/* Two parents and two children. One rank at a time completes, while those after it are blocked: in the native MPI, on
 * another spanning request, or outside MPI. */
static void one_by_one(void) {
  MPI_Comm all = begin(2);
  const int rank = rank_in(all);
  for (int kind = 0; kind < kinds; ++kind) {
    const char turn[] = {(char)('a' + kind), '\0'};
    MPI_Request request = start(kind, all);
    if (rank == 1) receive_int(0, MPI_COMM_WORLD);
    if (rank == 2) receive_int(1, all);
    if (rank == 3) await_file(turn);
    finish(kind, all, request);
    if (rank == 0) send_int(0, 1, MPI_COMM_WORLD);
    if (rank == 1) send_int(0, 2, all);
    if (rank == 2) write_file(turn, "");
  }
}

/* A persistent reduction between the groups, whose last run the children have finalized before the parent completes. */
static void owners_leave(void) {
  begin(3);
  MPI_Request request;
  SUCCEED(MPI_Allreduce_init(operand, result, length, MPI_UINT32_T, append, inter, MPI_INFO_NULL, &request));
  for (int run = 0; run < 3; ++run) {
    fill(rank_in(inter));
    SUCCEED(MPI_Start(&request));
    if (run == 2 && !is_child()) EXPECT(MPI_Probe(0, 0, inter, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
    expect_result(remote_size_of(inter), 0, length);
  }
  SUCCEED(MPI_Request_free(&request));
}

/* A rank that only contributes must not run ahead of a slow root. */
static void slow_root(void) {
  MPI_Comm all = begin(1);
  const size_t before = heap();
  for (int run = 0; run < 20; ++run) {
    if (is_child()) nap(5);
    finish(reduce, all, start(reduce, all));
    if (!is_child()) EXPECT(heap() < before + 12 * sizeof operand);
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
      SCENARIO(few_buffers), SCENARIO(one_by_one), SCENARIO(owners_leave), SCENARIO(slow_root), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
