/* The parent may map only a little more than it has. Its calls fail, and work again once the limit is gone. */
#include <sys/resource.h>

#include "merged.h"

enum { large = 160 << 20, headroom = 32 << 20 };
static char* block;
static struct rlimit usual;

static void limit_memory(int resource, size_t room) {
  char text[256];
  unsigned long pages[6];
  read_file("/proc/self/statm", text, sizeof text);
  char* rest = text;
  for (int field = 0; field < 6; ++field) pages[field] = strtoul(rest, &rest, 10);
  EXPECT(getrlimit(resource, &usual) == 0);
  const struct rlimit limit = {pages[resource == RLIMIT_AS ? 0 : 5] * getpagesize() + room, usual.rlim_max};
  EXPECT(setrlimit(resource, &limit) == 0);
}

static MPI_Comm begin(void) {
  MPI_Comm all = grow(1);
  block = calloc(large, 1);
  for (int round = 0; round < 20; ++round) SUCCEED(MPI_Bcast(block, 1 << 20, MPI_CHAR, round % 2, all));
  return all;
}

static void keep_right(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)in, (void)inout, (void)count, (void)type;
}

/* The argument is the flag of ulimit's. */
static void large_calls(void) {
  MPI_Comm all = begin();
  const int resource = has_role("-v") ? RLIMIT_AS : RLIMIT_DATA;
  char words[16];
  snprintf(words, sizeof words, "ulimit %s", role);
  MPI_Op op;
  MPI_Request request;
  MPI_Op_create(keep_right, 0, &op);
  if (!is_child()) {
    limit_memory(resource, headroom);
    EXPECT_ERROR(MPI_Sendrecv_replace(block, large, MPI_CHAR, 1, 0, 1, 0, all, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM,
                 words);
  }
  /* The child hears why, and does not wait. */
  EXPECT_ERROR(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_CHAR, block, large / 2, MPI_CHAR, all), MPI_ERR_NO_MEM, words);
  const int code = MPI_Iallreduce(MPI_IN_PLACE, block, large, MPI_CHAR, op, all, &request);
  EXPECT_ERROR(is_child() ? MPI_Wait(&request, MPI_STATUS_IGNORE) : code, MPI_ERR_NO_MEM, words);
  EXPECT(total(1, all) == 2);

  /* Items that lie far apart take room only when the operation is applied. */
  MPI_Datatype sparse;
  MPI_Type_create_resized(MPI_CHAR, 0, large / 2, &sparse);
  MPI_Type_commit(&sparse);
  SUCCEED(MPI_Iallreduce(MPI_IN_PLACE, block, 2, sparse, op, all, &request));
  const int waited = MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (is_child()) SUCCEED(waited);
  if (!is_child()) EXPECT_ERROR(waited, MPI_ERR_NO_MEM, words);

  if (!is_child()) EXPECT(setrlimit(resource, &usual) == 0);
  SUCCEED(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_CHAR, block, headroom, MPI_CHAR, all));
}

/* Not one more byte is to be had. */
static void full_heap(void) {
  MPI_Comm all = begin(), copy;
  void** hoard = NULL;
  if (!is_child()) {
    limit_memory(RLIMIT_DATA, 0);
    for (size_t size = 1 << 20; size >= sizeof(void*); size = size > 2048 ? size / 2 : size - 8) {
      for (void** more; (more = malloc(size)) != NULL; hoard = more) *more = hoard;
    }
  }
  const int code = MPI_Allreduce(MPI_IN_PLACE, block, 1 << 20, MPI_INT, MPI_SUM, all);
  while (hoard != NULL) {
    void** next = *hoard;
    free(hoard);
    hoard = next;
  }
  if (!is_child()) EXPECT(setrlimit(RLIMIT_DATA, &usual) == 0);
  EXPECT_ERROR(code, MPI_ERR_NO_MEM, "ulimit -d");
  EXPECT(MPI_Comm_dup(all, &copy) == MPI_SUCCESS && total(1, copy) == 2);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(large_calls), SCENARIO(full_heap), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
