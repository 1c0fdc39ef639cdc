/* What the differential test cannot compare with a host: lifetimes, progress, and errors on which hosts disagree. */
#include "merged.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

/* Appends decimal digits, in every other int. */
static void append(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  for (int index = 0; index < 2 * *count; index += 2) {
    int shift = 10, *right = (int*)inout + index;
    while (shift <= *right) shift *= 10;
    *right += ((int*)in)[index] * shift;
  }
}

static void freed_while_in_use(void) {
  MPI_Comm all = grow(2);
  MPI_Op op;
  MPI_Datatype spaced;
  MPI_Op_create(append, 0, &op);
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  const int digit = rank_in(all) + 1, mine[] = {digit, 0, 9, 0};
  int once[4] = {0}, again[4] = {0};
  MPI_Request pending, persistent;
  EXPECT(MPI_Iallreduce(mine, once, 2, spaced, op, all, &pending) == MPI_SUCCESS);
  EXPECT(MPI_Allreduce_init(mine, again, 2, spaced, op, all, MPI_INFO_NULL, &persistent) == MPI_SUCCESS);
  EXPECT(MPI_Op_free(&op) == MPI_SUCCESS && op == MPI_OP_NULL);
  EXPECT(MPI_Type_free(&spaced) == MPI_SUCCESS && spaced == MPI_DATATYPE_NULL);
  EXPECT(MPI_Comm_free(&all) == MPI_SUCCESS);
  EXPECT(MPI_Wait(&pending, MPI_STATUS_IGNORE) == MPI_SUCCESS && once[0] == 123 && once[1] == 0 && once[2] == 999);
  EXPECT(MPI_Start(&persistent) == MPI_SUCCESS && MPI_Wait(&persistent, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(again[0] == 123 && again[2] == 999);
  MPI_Request_free(&persistent);
}

static void persistent_reads_anew(void) {
  MPI_Comm all = grow(2);
  int value = 0;
  MPI_Request request;
  EXPECT(MPI_Allreduce_init(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, all, MPI_INFO_NULL, &request) == MPI_SUCCESS);
  for (int round = 0; round < 20; ++round) {
    value = round;
    EXPECT(MPI_Start(&request) == MPI_SUCCESS && total(1, all) == 3);
    EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && value == 3 * round);
  }
  MPI_Request_free(&request);
}

/* The native MPI gives each new type the handle of the one before. */
static void repeated_with_a_reused_handle(void) {
  MPI_Comm all = grow(2);
  for (int stride = 1; stride <= 3; ++stride) {
    MPI_Datatype pair;
    MPI_Type_vector(2, 1, stride, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    for (int round = 1; round <= 3; ++round) {
      static int values[4];
      for (int index = 0; index < 4; ++index) values[index] = rank_in(all) == 0 ? round : 0;
      EXPECT(MPI_Bcast(values, 1, pair, 0, all) == MPI_SUCCESS && values[stride] == round);
      EXPECT(total(values[1] + values[2] + values[3], all) == 5 * round);
    }
    MPI_Type_free(&pair);
  }
}

/* A repeated call is planned again if the contents of its arrays have changed. A rank with an empty block has nothing
 * to do, and still stays in step. */
static void repeated_with_other_counts(void) {
  MPI_Comm all = grow(2);
  const int rank = rank_in(all), places[] = {0, 2, 4}, out[] = {rank + 1, rank + 1};
  for (int round = 0; round < 12; ++round) {
    int counts[3], in[6] = {0};
    for (int other = 0; other < 3; ++other) counts[other] = (other + round / 3) % 3;
    SUCCEED(MPI_Gatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, 0, all));
    SUCCEED(MPI_Bcast(in, 0, MPI_INT, round % 3, all));
    for (int index = 0; rank == 0 && index < 6; ++index)
      EXPECT(in[index] == (index % 2 < counts[index / 2] ? index / 2 + 1 : 0));
  }
  EXPECT(total(1, all) == 3);
}

/* The rest of a padded collective is planned by the helper, after the communicator is gone. */
static void padded_in_the_background(void) {
  MPI_Comm all = grow(2);
  const int rank = rank_in(all), out[] = {rank, rank, rank, rank, rank, rank};
  int in[6] = {0}, out_counts[] = {rank + 1, rank + 1, rank + 1}, in_counts[] = {1, 2, 3};
  const int out_places[] = {0, 1, 2}, in_places[] = {0, 1, 3};
  MPI_Request request;
  if (rank == 0) await_file("freed");
  SUCCEED(MPI_Ialltoallv(out, out_counts, out_places, MPI_INT, in, in_counts, in_places, MPI_INT, all, &request));
  SUCCEED(MPI_Comm_free(&all));
  if (rank == 1) write_file("freed", "yes");
  if (rank == 1) await_file("done");
  SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(in[0] == 0 && in[1] == 1 && in[2] == 1 && in[3] == 2 && in[5] == 2);
  if (rank == 0) write_file("done", "yes");
}

/* The child never calls, so the others cannot learn the sizes of the blocks. */
static void padded_without_a_member(void) {
  MPI_Comm all = grow(1);
  const int counts[] = {1, 1, 1, 1}, places[] = {0, 1, 2, 3}, out[4] = {0};
  int in[4];
  if (!is_child()) EXPECT(MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, all) != MPI_SUCCESS);
}

/* The role is the child's DPM_COLLECTIVES, and the next argument what every rank's error says. */
static void bad_algorithms(void) {
  return_errors();
  char variable[128];
  snprintf(variable, sizeof variable, "DPM_COLLECTIVES=%s", role);
  MPI_Comm all;
  inter = parent;
  if (!is_child()) {
    char* words[] = {scenario_name, arguments[0], arguments[1], NULL};
    SUCCEED(MPI_Comm_spawn(self, words, 2, placed(info_with("env", variable)), 0, MPI_COMM_WORLD, &inter,
                           MPI_ERRCODES_IGNORE));
  }
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  EXPECT_ERROR(MPI_Intercomm_merge(inter, is_child(), &all), MPI_ERR_OTHER, arguments[1]);
  SUCCEED(MPI_Barrier(inter));
}

/* Rank 1 stays outside MPI until rank 0 has its result, which takes rank 1 several rounds. */
static void progress_without_calls(void) {
  MPI_Comm all = grow(2);
  int value = 1;
  MPI_Request request;
  EXPECT(MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, all, &request) == MPI_SUCCESS);
  if (rank_in(all) == 1) await_file("done");
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && value == 3);
  if (rank_in(all) == 0) write_file("done", "yes");
}

static void bad_arguments(void) {
  MPI_Comm all = grow(2), made;
  int in[8] = {0}, out[8] = {0}, position = 0;
  const int negative[] = {-1, -1, -1}, one = 1;
  EXPECT_ERROR(MPI_Bcast(in, 1, MPI_INT, 3, all), MPI_ERR_ROOT, "has 3 ranks");
  EXPECT_ERROR(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, all), MPI_ERR_ROOT, "MPI_Bcast");
  EXPECT_ERROR(MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER, "MPI_IN_PLACE");
  EXPECT_ERROR(MPI_Allreduce(out, NULL, 1, MPI_INT, MPI_SUM, all), MPI_ERR_BUFFER, "null");
  EXPECT_ERROR(MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM, "intercommunicator");
  EXPECT_ERROR(MPI_Allgatherv(out, 1, MPI_INT, in, NULL, NULL, MPI_INT, all), MPI_ERR_ARG, "null");
  EXPECT_ERROR(MPI_Reduce_scatter(out, in, negative, MPI_INT, MPI_SUM, all), MPI_ERR_COUNT, "negative");
  EXPECT_ERROR(MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, all), MPI_ERR_TOPOLOGY, "no topology");
  EXPECT_ERROR(MPI_Cartdim_get(all, in), MPI_ERR_TOPOLOGY, "Cartesian");
  EXPECT_ERROR(MPI_Cart_create(inter, 1, &one, &one, 0, &made), MPI_ERR_COMM, "intercommunicator");
  EXPECT_ERROR(MPI_Pack(out, 8, MPI_INT, in, 4, &position, all), MPI_ERR_TRUNCATE, "32 bytes");
  EXPECT_ERROR(MPI_Unpack(out, 4, &position, in, 8, MPI_INT, all), MPI_ERR_TRUNCATE, "32 bytes");
  EXPECT(position == 0 && total(1, all) == 3);
}

/* Each rank in turn is the only one to err, in collectives whose result needs every rank. */
static void one_rank_gives_a_bad_argument(void) {
  enum { large = 1 << 16 };
  static int out[large], in[large];
  MPI_Comm all = grow(6), copy;
  for (int culprit = 0; culprit < size_of(all); ++culprit) {
    const int errs = rank_in(all) == culprit;
    char cause[64];
    snprintf(cause, sizeof cause, errs ? ": the count is negative" : "on rank %d: the count is negative", culprit);
    EXPECT_ERROR(MPI_Bcast(in, errs ? -1 : 1, MPI_INT, culprit, all), MPI_ERR_COUNT, cause);
    EXPECT_ERROR(MPI_Allreduce(out, in, large, MPI_INT, errs ? MPI_OP_NULL : MPI_SUM, all), MPI_ERR_OP,
                 "MPI_Allreduce");
    MPI_Request request;
    const int code = MPI_Ialltoall(out, 1, errs ? MPI_DATATYPE_NULL : MPI_INT, in, 1, MPI_INT, all, &request);
    EXPECT_ERROR(errs ? code : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    /* The word may reach a rank before its communicator exists. */
    SUCCEED(MPI_Comm_dup(all, &copy));
    EXPECT_ERROR(MPI_Bcast(in, large, MPI_INT, errs ? -7 : culprit, copy), MPI_ERR_ROOT, "-7");
    SUCCEED(MPI_Comm_disconnect(&copy));
    EXPECT(total(1, all) == 7);
  }
  EXPECT_ERROR(MPI_Bcast(in, is_child() ? 1 : -1, MPI_INT, is_child() ? 0 : MPI_ROOT, inter), MPI_ERR_COUNT,
               "negative");
  SUCCEED(MPI_Barrier(inter));
}

static void one_rank_gives_a_bad_edge(void) {
  MPI_Comm all = grow(2), made = MPI_COMM_NULL;
  const int rank = rank_in(all), to = rank == 1 ? 3 : 0, one = 1;
  EXPECT_ERROR(MPI_Dist_graph_create(all, 1, &rank, &one, &to, &one, MPI_INFO_NULL, 0, &made), MPI_ERR_RANK, "rank 3");
  EXPECT_ERROR(MPI_Dist_graph_create_adjacent(all, 1, &to, &one, 1, &to, &one, MPI_INFO_NULL, 0, &made), MPI_ERR_RANK,
               "rank 3");
  EXPECT(total(1, all) == 3);
}

static void topology_survives_duplication(void) {
  MPI_Comm all = grow(2), grid, copy;
  const int dimensions[] = {3, 1}, periodic[] = {1, 1}, rank = rank_in(all);
  EXPECT(MPI_Cart_create(all, 2, dimensions, periodic, 1, &grid) == MPI_SUCCESS);
  EXPECT(MPI_Comm_dup(grid, &copy) == MPI_SUCCESS && MPI_Comm_free(&grid) == MPI_SUCCESS);
  const int out[] = {10 * rank, 10 * rank + 1, 10 * rank + 2, 10 * rank + 3};
  int in[4] = {0}, mapped = -1;
  EXPECT(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, copy) == MPI_SUCCESS);
  EXPECT(in[0] == (rank + 2) % 3 * 10 + 1 && in[1] == (rank + 1) % 3 * 10 && in[2] == out[3] && in[3] == out[2]);
  EXPECT(MPI_Cart_map(all, 1, periodic, periodic, &mapped) == MPI_SUCCESS && mapped == (rank == 0 ? 0 : MPI_UNDEFINED));
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(freed_while_in_use),
                                SCENARIO(persistent_reads_anew),
                                SCENARIO(repeated_with_a_reused_handle),
                                SCENARIO(repeated_with_other_counts),
                                SCENARIO(padded_in_the_background),
                                SCENARIO(padded_without_a_member),
                                SCENARIO(bad_algorithms),
                                SCENARIO(progress_without_calls),
                                SCENARIO(bad_arguments),
                                SCENARIO(one_rank_gives_a_bad_argument),
                                SCENARIO(one_rank_gives_a_bad_edge),
                                SCENARIO(topology_survives_duplication),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
