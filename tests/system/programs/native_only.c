/* No dynamic process call at all, on four ranks. It prints what it sees, which must be the same without libdpm. */
#include <dirent.h>

#include "scenario.h"

static int rank, handled;

static void count_call(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  ++handled;
}

static void show(const char* what, int value) {
  printf("rank %d: %s: %d\n", rank, what, value);
  fflush(stdout);
}

static void show_error(const char* what, int code) {
  show(what, class_of(code) * 100 + handled);
  handled = 0;
}

static void join_halves(MPI_Comm half, int tag) {
  MPI_Comm inter;
  EXPECT(MPI_Intercomm_create(half, 1, MPI_COMM_WORLD, rank < 2 ? 3 : 1, tag, &inter) == MPI_SUCCESS);
  show("sum of the other half", total(rank, inter));
  MPI_Comm_free(&inter);
}

/* Open MPI's own leaders talk on the peer communicator, so there only other tags are safe. */
static void beside_the_programs_messages(MPI_Comm half) {
#ifdef OPEN_MPI
  const int posted_tag = 8, sent_tag = 9;
#else
  const int posted_tag = MPI_ANY_TAG, sent_tag = 7;
#endif
  int word = 0, flag = 0;
  MPI_Request request;
  MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, posted_tag, MPI_COMM_WORLD, &request);
  join_halves(half, 7);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  show("a pending receive has matched", flag);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);

  MPI_Isend(&rank, 1, MPI_INT, rank ^ 2, sent_tag, MPI_COMM_WORLD, &request);
  join_halves(half, 7);
  MPI_Recv(&word, 1, MPI_INT, rank ^ 2, sent_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  show("an earlier message", word);
}

static void bad_arguments(MPI_Comm half) {
  MPI_Comm inter, made;
  MPI_Request none = MPI_REQUEST_NULL;
  MPI_Datatype type = MPI_INT;
  MPI_Op op = MPI_SUM;
  int index = 0;
  show_error("leader", MPI_Intercomm_create(half, 2, MPI_COMM_WORLD, 0, 7, &made));
  show_error("null", MPI_Intercomm_create(MPI_COMM_NULL, 0, MPI_COMM_WORLD, 0, 7, &made));
  show_error("other leader", MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 4, 7, &made));
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 7, &inter);
  show_error("count", MPI_Waitany(-1, &none, &index, MPI_STATUS_IGNORE));
  show_error("start", MPI_Start(&none));
  show_error("type", MPI_Type_free(&type));
  show_error("op", MPI_Op_free(&op));
  MPI_Comm_free(&inter);
}

static int entries_in(const char* path) {
  DIR* folder = opendir(path);
  int count = 0;
  EXPECT(folder != NULL);
  while (folder != NULL && readdir(folder) != NULL) ++count;
  if (folder != NULL) closedir(folder);
  return count;
}

static void observe(void) {
  MPI_Comm half;
  MPI_Errhandler handler;
  rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm_create_errhandler(count_call, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &half);
  beside_the_programs_messages(half);
  bad_arguments(half);

  int* last_code = NULL;
  int is_set = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_code, &is_set);
  show("last error code", *last_code);
  show("threads", entries_in("/proc/self/task"));
  MPI_Comm_free(&half);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(observe), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
