/* One-sided latency from the first rank to the last: one_sided world|paired|SIZE allocate|create. Times are in
 * microseconds. "paired" compares a window on MPI_COMM_WORLD with one on a spanning communicator of the same ranks. */
#include "measure.h"

enum { largest = 4 << 20 };

/* The second of each is the native MPI's, in a paired run. */
static MPI_Comm comms[2];
static MPI_Win windows[2];
static int ways = 1;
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

static MPI_Comm choose(int is_hosts) {
  win = windows[is_hosts];
  return comms[is_hosts];
}

static void measure(const char* flavor, const char* name, void (*step)(void), int size) {
  char figure[64];
  snprintf(figure, sizeof figure, "%s.%s.%d", flavor, name, bytes = size);
  if (ways == 2) {
    compare(figure, step, 1, choose);
  } else {
    const double seconds = time_of(step, choose(0));
    if (is_origin) report(figure, seconds * 1e6);
  }
}

static void measure_windows(const char* flavor) {
  static const int sizes[] = {8, 1 << 10, 64 << 10, largest};
  for (int way = 0; way < ways; ++way) MPI_Win_lock_all(0, windows[way]);
  for (size_t index = 0; index < sizeof sizes / sizeof *sizes; ++index) {
    memset(buffer, (int)index + 1, largest);
    measure(flavor, "put", put_and_flush, sizes[index]);
    measure(flavor, "get", get_and_flush, sizes[index]);
    for (int way = 0; way < ways && is_origin; ++way) {
      memset(buffer + largest, 0, bytes);
      choose(way);
      get_and_flush();
      require(memcmp(buffer, buffer + largest, bytes) == 0, "what was put and got");
    }
  }
  measure(flavor, "fetch", fetch_and_flush, 8);
  for (int way = 0; way < ways; ++way) {
    MPI_Win_unlock_all(windows[way]);
    MPI_Barrier(comms[way]);
    MPI_Win_fence(0, windows[way]);
  }
  measure(flavor, "fence", put_and_fence, 8);
  for (int way = 0; way < ways; ++way) MPI_Win_free(&windows[way]);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (strcmp(argv[1], "paired") == 0) ways = 2;
  comms[0] = ways == 2 ? join_through_port() : open_arena(argv);
  comms[1] = MPI_COMM_WORLD;
  is_origin = rank_in(comms[0]) == 0;
  target = size_of(comms[0]) - 1;
  /* On some processors a copy is ten times slower if its ends lie at slightly different places in their pages. */
  buffer = aligned_alloc(4096, 2 * (size_t)largest);
  char* memory = calloc(ways, largest);
  for (int way = 0; way < ways; ++way) {
    char* part = memory + (size_t)way * largest;
    if (strcmp(argv[2], "allocate") == 0) {
      MPI_Win_allocate(largest, 1, MPI_INFO_NULL, comms[way], &part, &windows[way]);
    } else {
      MPI_Win_create(part, largest, 1, MPI_INFO_NULL, comms[way], &windows[way]);
    }
  }
  measure_windows(argv[2]);
  free(memory);
  return MPI_Finalize();
}
