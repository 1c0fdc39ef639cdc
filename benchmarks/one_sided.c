/* One-sided latency from the first rank to the last: one_sided world|SIZE. Times are in microseconds. */
#include "measure.h"

enum { largest = 4 << 20 };

static MPI_Comm comm;
static MPI_Win win;
static int is_origin;
static int target;
static int bytes;
static char* buffer;

static void put(void) {
  if (is_origin) MPI_Put(buffer, bytes, MPI_BYTE, target, 0, bytes, MPI_BYTE, win);
}

static void put_and_fence(void) {
  put();
  MPI_Win_fence(0, win);
}

static void put_and_flush(void) {
  put();
  if (is_origin) MPI_Win_flush(target, win);
}

static void get_and_flush(void) {
  if (!is_origin) return;
  MPI_Get(buffer + largest, bytes, MPI_BYTE, target, 0, bytes, MPI_BYTE, win);
  MPI_Win_flush(target, win);
}

static void fetch_and_flush(void) {
  const long one = 1;
  long old = 0;
  if (!is_origin) return;
  MPI_Fetch_and_op(&one, &old, MPI_LONG, target, 0, MPI_SUM, win);
  MPI_Win_flush(target, win);
}

static void measure(const char* flavor, const char* name, void (*step)(void), int size) {
  char figure[64];
  snprintf(figure, sizeof figure, "%s.%s.%d", flavor, name, bytes = size);
  const double seconds = time_of(step, comm);
  if (is_origin) report(figure, seconds * 1e6);
}

static void measure_window(const char* flavor) {
  static const int sizes[] = {8, 1 << 10, 64 << 10, largest};
  MPI_Win_lock_all(0, win);
  for (size_t index = 0; index < sizeof sizes / sizeof *sizes; ++index) {
    memset(buffer, (int)index + 1, largest);
    measure(flavor, "put", put_and_flush, sizes[index]);
    measure(flavor, "get", get_and_flush, sizes[index]);
    if (is_origin) require(memcmp(buffer, buffer + largest, bytes) == 0, "what was put and got");
  }
  measure(flavor, "fetch", fetch_and_flush, 8);
  MPI_Win_unlock_all(win);
  MPI_Barrier(comm);
  MPI_Win_fence(0, win);
  measure(flavor, "fence", put_and_fence, 8);
  MPI_Win_free(&win);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  comm = open_arena(argv);
  is_origin = rank_in(comm) == 0;
  target = size_of(comm) - 1;
  buffer = calloc(2, largest);
  void* memory = NULL;
  MPI_Win_allocate(largest, 1, MPI_INFO_NULL, comm, &memory, &win);
  measure_window("allocate");
  memory = calloc(1, largest);
  MPI_Win_create(memory, largest, 1, MPI_INFO_NULL, comm, &win);
  measure_window("create");
  free(memory);
  return MPI_Finalize();
}
