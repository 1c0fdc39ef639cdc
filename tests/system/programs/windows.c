/* One-sided communication on a merged communicator. A parent's arguments are the number of children, and perhaps their
 * hosts. Most scenarios run on every kind of window: each flavor, with direct access and with messages. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#include "scenario.h"

#define OK(call) expect_error(call, MPI_SUCCESS, "", __FILE__, __LINE__)

enum { cell_count = 40000 };

static MPI_Comm all;
static int me, ranks, left, right, is_one_host;

typedef struct {
  MPI_Win win;
  int flavor, is_direct;
  long* cells;
  /* Each rank's first cell, in a dynamic window. */
  MPI_Aint bases[16];
} Window;

static void join(void) {
  return_errors();
  MPI_Comm other = parent, host;
  if (!is_child()) {
    other = spawn_self(atoi(role), "", arguments[1] ? info_with("host", arguments[1]) : MPI_INFO_NULL, MPI_COMM_WORLD);
  }
  OK(MPI_Intercomm_merge(other, is_child(), &all));
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  me = rank_in(all), ranks = size_of(all);
  left = (me + ranks - 1) % ranks, right = (me + 1) % ranks;
  OK(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  is_one_host = size_of(host) == ranks;
  MPI_Comm_free(&host);
}

static MPI_Aint at(const Window* window, int rank, long cell) {
  return window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? window->bases[rank] + cell * (MPI_Aint)sizeof(long) : cell;
}

static Window open_window(int flavor, int is_direct) {
  Window window = {.flavor = flavor, .is_direct = is_direct && is_one_host};
  const MPI_Aint size = cell_count * sizeof(long);
  MPI_Info info = info_with("dpm_direct_access", is_direct ? "true" : "false");
  if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
    OK(MPI_Win_allocate(size, sizeof(long), info, all, &window.cells, &window.win));
  } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
    OK(MPI_Win_allocate_shared(size, sizeof(long), info, all, &window.cells, &window.win));
  } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
    window.cells = malloc(size);
    OK(MPI_Win_create(window.cells, size, sizeof(long), info, all, &window.win));
  } else {
    window.cells = malloc(size);
    OK(MPI_Win_create_dynamic(info, all, &window.win));
    OK(MPI_Win_attach(window.win, window.cells, size));
  }
  MPI_Info_free(&info);
  MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
  memset(window.cells, 0, size);
  MPI_Aint base;
  MPI_Get_address(window.cells, &base);
  OK(MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT, all));
  return window;
}

static void close_window(Window* window) {
  OK(MPI_Win_free(&window->win));
  EXPECT(window->win == MPI_WIN_NULL);
  if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC) free(window->cells);
}

static void on_every_kind(void (*test)(const Window*)) {
  const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
  for (int kind = 0; kind < (is_one_host ? 7 : 3); ++kind) {
    Window window = open_window(flavors[kind % 4], kind < 4);
    test(&window);
    close_window(&window);
  }
}

static int put(const Window* window, const long* values, int count, int rank, long cell) {
  return MPI_Put(values, count, MPI_LONG, rank, at(window, rank, cell), count, MPI_LONG, window->win);
}

static int get(const Window* window, long* values, int count, int rank, long cell) {
  return MPI_Get(values, count, MPI_LONG, rank, at(window, rank, cell), count, MPI_LONG, window->win);
}

/* In a passive epoch. */
static long fetch(const Window* window, long operand, MPI_Op op, int rank, long cell) {
  long old = -1;
  OK(MPI_Fetch_and_op(&operand, &old, MPI_LONG, rank, at(window, rank, cell), op, window->win));
  OK(MPI_Win_flush(rank, window->win));
  return old;
}

static long* series(long first, int count) {
  long* values = malloc(count * sizeof(long));
  for (int index = 0; index < count; ++index) values[index] = first + index;
  return values;
}

static int is_series(const long* values, long first, int count) {
  while (count > 0 && values[count - 1] == first + count - 1) --count;
  return count == 0;
}

static MPI_Group group_of_rank(MPI_Win win, int rank) {
  MPI_Group whole, one;
  OK(MPI_Win_get_group(win, &whole));
  OK(MPI_Group_incl(whole, 1, &rank, &one));
  MPI_Group_free(&whole);
  return one;
}

static MPI_Datatype every_nth(int count, int stride, MPI_Datatype element) {
  MPI_Datatype type;
  MPI_Type_vector(count, 1, stride, element, &type);
  MPI_Type_commit(&type);
  return type;
}

/* The sizes straddle those at which a request changes its form. */
static void with_fences(const Window* window) {
  const int counts[] = {0, 1, 768, 769, 1024, 1025, cell_count};
  for (int step = 0; step < 7; ++step) {
    const int count = counts[step];
    long *out = series(me * 100000 + step, count + 1), *in = series(-9, count + 1);
    OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win));
    OK(put(window, out, count, right, cell_count - count));
    OK(MPI_Put(out, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, window->win));
    OK(MPI_Win_fence(0, window->win));
    EXPECT(is_series(window->cells + cell_count - count, left * 100000 + step, count));
    OK(get(window, in, count, right, cell_count - count));
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE, window->win));
    EXPECT(is_series(in, me * 100000 + step, count) && in[count] == count - 9);
    free(out), free(in);
  }
}

static void with_groups(const Window* window) {
  MPI_Group origin = group_of_rank(window->win, left), target = group_of_rank(window->win, right);
  for (long round = 1; round <= 6; ++round) {
    const int promise = round == 3 ? MPI_MODE_NOCHECK : 0;
    const long value = round * 100 + me;
    if (me == round % ranks) nap(3);
    window->cells[0] = -1;
    OK(MPI_Win_post(origin, promise, window->win));
    if (promise) OK(MPI_Barrier(all));
    OK(MPI_Win_start(target, promise, window->win));
    OK(put(window, &value, 1, right, 0));
    OK(MPI_Win_complete(window->win));
    int is_over = round % 2;
    if (is_over) OK(MPI_Win_wait(window->win));
    while (!is_over) OK(MPI_Win_test(window->win, &is_over));
    EXPECT(window->cells[0] == round * 100 + left);
  }
  OK(MPI_Win_post(MPI_GROUP_EMPTY, 0, window->win));
  OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, window->win));
  OK(MPI_Win_complete(window->win));
  OK(MPI_Win_wait(window->win));
  MPI_Group_free(&origin), MPI_Group_free(&target);
}

/* Writers keep two cells equal with plain puts, and readers never see them differ. */
static void with_locks(const Window* window) {
  const int rounds = 30, owner = ranks - 1;
  long pair[2];
  for (int round = 0; round < rounds; ++round) {
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, owner, 0, window->win));
    OK(get(window, pair, 1, owner, 0));
    OK(MPI_Win_flush_local(owner, window->win));
    ++pair[0];
    OK(put(window, pair, 1, owner, 0));
    OK(MPI_Win_flush(owner, window->win));
    if (round % 10 == 0) nap(1);
    OK(put(window, pair, 1, owner, 1));
    OK(MPI_Win_unlock(owner, window->win));

    OK(round % 2 ? MPI_Win_lock_all(0, window->win) : MPI_Win_lock(MPI_LOCK_SHARED, owner, 0, window->win));
    OK(get(window, pair, 2, owner, 0));
    OK(round % 2 ? MPI_Win_unlock_all(window->win) : MPI_Win_unlock(owner, window->win));
    EXPECT(pair[0] == pair[1]);
  }
  OK(MPI_Barrier(all));
  OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, MPI_MODE_NOCHECK, window->win));
  EXPECT(window->cells[1] == (me == owner ? rounds * ranks : 0));
  OK(MPI_Win_unlock(me, window->win));
}

static void with_atomics(const Window* window) {
  const int rounds = 50, count = 5000;
  long *ones = series(1, count), tickets = 0, sum = 0;
  OK(MPI_Win_lock_all(0, window->win));
  for (int round = 0; round < rounds; ++round) {
    tickets += fetch(window, 1, MPI_SUM, 0, 0);
    long seen = 0, expected = -1;
    while (seen != expected) {
      expected = seen;
      const long next = seen + 1;
      OK(MPI_Compare_and_swap(&next, &expected, &seen, MPI_LONG, 1, at(window, 1, 1), window->win));
      OK(MPI_Win_flush(1, window->win));
    }
    OK(MPI_Accumulate(ones, count, MPI_LONG, 0, at(window, 0, 100), count, MPI_LONG, MPI_SUM, window->win));
    OK(MPI_Win_flush_local_all(window->win));
  }
  /* One origin's updates of an element take effect in order, with no flush between them. */
  OK(MPI_Accumulate(ones, count, MPI_LONG, right, at(window, right, 6000), count, MPI_LONG, MPI_REPLACE, window->win));
  EXPECT(fetch(window, 3, MPI_PROD, right, 5999 + count) == count);
  EXPECT(fetch(window, 0, MPI_NO_OP, right, 5999 + count) == 3 * count);
  OK(MPI_Win_flush_all(window->win));
  OK(MPI_Allreduce(&tickets, &sum, 1, MPI_LONG, MPI_SUM, all));
  OK(MPI_Win_sync(window->win));
  const long updates = rounds * ranks;
  EXPECT(sum == updates * (updates - 1) / 2);
  if (me == 1) EXPECT(window->cells[1] == updates);
  for (int index = 0; me == 0 && index < count; ++index) EXPECT(window->cells[100 + index] == updates * (index + 1));
  OK(MPI_Win_unlock_all(window->win));
  free(ones);
}

static void with_requests(const Window* window) {
  const MPI_Win win = window->win;
  for (int count = 2; count <= 20000; count *= 100) {
    long *out = series(5, count), *in = series(0, count), *old = series(0, count);
    const MPI_Aint first = at(window, right, 0);
    MPI_Request requests[3];
    OK(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
    OK(MPI_Rput(out, count, MPI_LONG, right, first, count, MPI_LONG, win, &requests[0]));
    OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    for (int index = 0; index < count; ++index) out[index] = 2;
    OK(MPI_Win_flush(right, win));
    OK(MPI_Raccumulate(out, count, MPI_LONG, right, first, count, MPI_LONG, MPI_SUM, win, &requests[0]));
    /* The last element has no operand. */
    OK(MPI_Rget_accumulate(out, count - 1, MPI_LONG, old, count, MPI_LONG, right, first, count, MPI_LONG, MPI_SUM, win,
                           &requests[1]));
    OK(MPI_Rget(in, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, win, &requests[2]));
    MPI_Status statuses[3];
    OK(MPI_Waitall(3, requests, statuses));
    EXPECT(is_series(old, 7, count));
    OK(MPI_Win_flush(right, win));
    OK(MPI_Rget(in, count, MPI_LONG, right, first, count, MPI_LONG, win, &requests[0]));
    for (int is_done = 0; !is_done;) OK(MPI_Test(&requests[0], &is_done, MPI_STATUS_IGNORE));
    EXPECT(is_series(in, 9, count - 1) && in[count - 1] == 6 + count);
    OK(MPI_Win_unlock(right, win));
    free(out), free(in), free(old);
  }
}

static void with_derived_types(const Window* window) {
  enum { count = 9000 };
  const MPI_Win win = window->win;
  const MPI_Aint first = at(window, right, 0);
  MPI_Datatype seconds = every_nth(count, 2, MPI_LONG), thirds = every_nth(count, 3, MPI_LONG);
  long *out = series(0, 2 * count), *in = series(0, 3 * count), *old = series(0, 2 * count);
  OK(MPI_Win_fence(0, win));
  OK(MPI_Put(out, 1, seconds, right, first, 1, thirds, win));
  OK(MPI_Win_fence(0, win));
  OK(MPI_Accumulate(out, count, MPI_LONG, right, first, 1, thirds, MPI_SUM, win));
  OK(MPI_Get_accumulate(out, 1, seconds, old, 1, seconds, right, first, 1, thirds, MPI_SUM, win));
  OK(MPI_Win_fence(0, win));
  OK(MPI_Get(in, 1, seconds, right, first, 1, thirds, win));
  OK(MPI_Win_fence(0, win));
  for (long index = 0; index < count; ++index) {
    const long* cells = window->cells + 3 * index;
    EXPECT(cells[0] == 5 * index && cells[1] == 0 && cells[2] == 0);
    EXPECT(old[2 * index] == 3 * index && in[2 * index] == 5 * index && in[2 * index + 1] == 2 * index + 1);
  }

  /* Each of these elements has a gap inside. */
  typedef struct {
    short value;
    int rank;
  } Located;
  static Located own[count];
  Located* best = (Located*)window->cells;
  for (int index = 0; index < count; ++index) {
    own[index] = (Located){(short)(index % ranks == me), me};
    best[index] = (Located){-1, -1};
  }
  OK(MPI_Win_fence(0, win));
  OK(MPI_Accumulate(own, count, MPI_SHORT_INT, 0, at(window, 0, 0), count, MPI_SHORT_INT, MPI_MAXLOC, win));
  OK(MPI_Win_fence(0, win));
  for (int index = 0; me == 0 && index < count; ++index) EXPECT(best[index].rank == index % ranks);
  MPI_Type_free(&seconds), MPI_Type_free(&thirds);
  free(out), free(in), free(old);
}

#if MPI_VERSION >= 4
static void with_large_counts(void) {
  long *cells, value = 5, old = 0, *theirs;
  MPI_Aint size, unit;
  MPI_Win win;
  MPI_Request request;
  if (!is_one_host) return;
  OK(MPI_Win_allocate_shared_c(sizeof(long), sizeof(long), MPI_INFO_NULL, all, &cells, &win));
  OK(MPI_Win_shared_query_c(win, right, &size, &unit, &theirs));
  OK(MPI_Win_lock_all(0, win));
  OK(MPI_Put_c(&value, 1, MPI_LONG, right, 0, 1, MPI_LONG, win));
  OK(MPI_Win_flush(right, win));
  OK(MPI_Rget_accumulate_c(&value, 1, MPI_LONG, &old, 1, MPI_LONG, right, 0, 1, MPI_LONG, MPI_SUM, win, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Win_unlock_all(win));
  EXPECT(old == 5 && *theirs == 10 && size == sizeof(long) && unit == sizeof(long));
  OK(MPI_Win_free(&win));
}
#endif

static void accesses(void) {
  join();
  on_every_kind(with_fences);
  on_every_kind(with_groups);
  on_every_kind(with_locks);
  on_every_kind(with_atomics);
  on_every_kind(with_requests);
  on_every_kind(with_derived_types);
#if MPI_VERSION >= 4
  with_large_counts();
#endif
}

static int has_hint(MPI_Win win, const char* key, const char* expected) {
  MPI_Info info;
  char value[64] = "";
  int is_set = 0;
  OK(MPI_Win_get_info(win, &info));
  MPI_Info_get(info, key, sizeof value - 1, value, &is_set);
  MPI_Info_free(&info);
  return strcmp(value, expected) == 0;
}

static void* attribute(MPI_Win win, int key) {
  void* value = NULL;
  int is_set = 0;
  OK(MPI_Win_get_attr(win, key, &value, &is_set));
  EXPECT(is_set);
  return value;
}

static int deletions, handled_code;

static int count_deletion(MPI_Win win, int key, void* value, void* state) {
  (void)key, (void)state;
  MPI_Group group;
  int size = 0;
  OK(MPI_Win_get_group(win, &group));
  MPI_Group_size(group, &size);
  MPI_Group_free(&group);
  deletions += value == &deletions && size == ranks;
  return MPI_SUCCESS;
}

static void note_error(MPI_Win* win, int* code, ...) { (void)win, handled_code = *code; }

static void has_properties(const Window* window) {
  const MPI_Win win = window->win;
  const int is_dynamic = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
  EXPECT(attribute(win, MPI_WIN_BASE) == (is_dynamic ? MPI_BOTTOM : window->cells));
  EXPECT(*(MPI_Aint*)attribute(win, MPI_WIN_SIZE) == (is_dynamic ? 0 : cell_count * (MPI_Aint)sizeof(long)));
  EXPECT(*(int*)attribute(win, MPI_WIN_DISP_UNIT) == (is_dynamic ? 1 : (int)sizeof(long)));
  EXPECT(*(int*)attribute(win, MPI_WIN_CREATE_FLAVOR) == window->flavor);
  EXPECT(*(int*)attribute(win, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
#ifdef MPI_ABI_VERSION
  EXPECT(MPI_Win_fromint(MPI_Win_toint(win)) == win);
#else
  EXPECT(MPI_Win_f2c(MPI_Win_c2f(win)) == win);
#endif

  EXPECT(has_hint(win, "dpm_direct_access", window->is_direct ? "true" : "false") &&
         has_hint(win, "no_locks", "false"));
  MPI_Info info = info_with("accumulate_ordering", "none");
  OK(MPI_Win_set_info(win, info));
  MPI_Info_free(&info);
  EXPECT(has_hint(win, "accumulate_ordering", "none"));

  char name[MPI_MAX_OBJECT_NAME];
  int length = -1, comparison, key;
  OK(MPI_Win_set_name(win, "halo"));
  OK(MPI_Win_get_name(win, name, &length));
  EXPECT(strcmp(name, "halo") == 0);

  MPI_Group groups[2];
  OK(MPI_Win_get_group(win, &groups[0]));
  OK(MPI_Comm_group(all, &groups[1]));
  OK(MPI_Group_compare(groups[0], groups[1], &comparison));
  EXPECT(comparison == MPI_IDENT);
  MPI_Group_free(&groups[0]), MPI_Group_free(&groups[1]);

  MPI_Errhandler handler;
  MPI_Win_create_errhandler(note_error, &handler);
  OK(MPI_Win_set_errhandler(win, handler));
  MPI_Errhandler_free(&handler);
  const int code = MPI_Win_unlock(0, win);
  EXPECT(code != MPI_SUCCESS && handled_code == code);

  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
  OK(MPI_Win_set_attr(win, key, &deletions));
  EXPECT(attribute(win, key) == &deletions);
  MPI_Win_free_keyval(&key);
}

/* Rank r has r longs, so rank 0 has none. */
static void shares_memory(int has_gaps) {
  MPI_Info info = info_with("alloc_shared_noncontig", has_gaps ? "true" : "false");
  MPI_Win win;
  MPI_Aint size;
  long *own, *theirs, *first;
  int unit;
  const int code = MPI_Win_allocate_shared(me * (MPI_Aint)sizeof(long), me + 1, info, all, &own, &win);
  MPI_Info_free(&info);
  EXPECT_ERROR(code, is_one_host ? MPI_SUCCESS : MPI_ERR_RMA_SHARED, is_one_host ? "" : "several hosts");
  if (!is_one_host) return;
  OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
  for (int index = 0; index < me; ++index) own[index] = me * 100 + index;
  OK(MPI_Win_sync(win));
  OK(MPI_Barrier(all));
  OK(MPI_Win_sync(win));
  OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &first));
  EXPECT(size == sizeof(long) && *first == 100);
  for (int rank = 1; rank < ranks; ++rank) {
    OK(MPI_Win_shared_query(win, rank, &size, &unit, &theirs));
    EXPECT(size == rank * (MPI_Aint)sizeof(long) && unit == rank + 1 && is_series(theirs, rank * 100, rank));
    EXPECT(has_gaps ? (size_t)theirs % 4096 == 0 : theirs == first + rank * (rank - 1) / 2);
  }
  OK(MPI_Win_unlock_all(win));
  OK(MPI_Win_free(&win));
}

static int count_mappings(const char* name) {
  char line[512];
  int count = 0;
  FILE* file = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, file)) count += strstr(line, name) != NULL;
  fclose(file);
  return count;
}

static void properties(void) {
  join();
  on_every_kind(has_properties);
  EXPECT(deletions == (is_one_host ? 7 : 3));
  shares_memory(0), shares_memory(1);
  EXPECT(count_mappings("libdpm-window") == 0);
}

static void refuses_misuse(const Window* window) {
  const MPI_Win win = window->win;
  const MPI_Aint first = at(window, right, 0);
  long values[4] = {1, 2, 3, 4};
  double real = 1;
  MPI_Win copy = win;
  MPI_Request request;
  EXPECT_ERROR(put(window, values, 1, right, 0), MPI_ERR_RMA_SYNC, "no epoch");
  EXPECT_ERROR(MPI_Win_flush(right, win), MPI_ERR_RMA_SYNC, "not locked");
  EXPECT_ERROR(MPI_Win_unlock(right, win), MPI_ERR_RMA_SYNC, "MPI_Win_lock");
  EXPECT_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_start");
  EXPECT_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "MPI_Win_post");
  EXPECT_ERROR(MPI_Win_lock(-7, right, 0, win), MPI_ERR_LOCKTYPE, "-7");
  EXPECT_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win), MPI_ERR_RANK, "no rank");
  EXPECT_ERROR(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT, "assertion");

  OK(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
  EXPECT_ERROR(put(window, values, 1, me, 0), MPI_ERR_RMA_SYNC, "not locked");
  EXPECT_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC, "still open");
  EXPECT_ERROR(MPI_Win_free(&copy), MPI_ERR_RMA_SYNC, "still open");
  EXPECT_ERROR(put(window, values, 2, right, cell_count - 1), MPI_ERR_RMA_RANGE, "16 bytes");
  EXPECT_ERROR(get(window, values, 1, right, cell_count), MPI_ERR_RMA_RANGE, "8 bytes");
  EXPECT_ERROR(MPI_Rput(values, 1, MPI_LONG, right, INT64_MAX, 1, MPI_LONG, win, &request), MPI_ERR_RMA_RANGE, "");
  EXPECT_ERROR(MPI_Fetch_and_op(values, values + 1, MPI_LONG, right, at(window, right, cell_count), MPI_SUM, win),
               MPI_ERR_RMA_RANGE, "");
  for (int way = -1; way <= 1; way += 2) {
    MPI_Datatype apart = every_nth(2, way * cell_count, MPI_LONG);
    EXPECT_ERROR(MPI_Accumulate(values, 2, MPI_LONG, right, first, 1, apart, MPI_SUM, win), MPI_ERR_RMA_RANGE, "");
    EXPECT_ERROR(MPI_Fetch_and_op(values, values, apart, right, first, MPI_SUM, win), MPI_ERR_TYPE, "predefined");
    MPI_Type_free(&apart);
  }
  if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC) {
    EXPECT_ERROR(put(window, values, 1, right, -1), MPI_ERR_DISP, "negative");
    EXPECT_ERROR(MPI_Win_attach(win, values, 8), MPI_ERR_RMA_FLAVOR, "dynamic");
  }
  EXPECT_ERROR(put(window, values, -1, right, 0), MPI_ERR_COUNT, "negative");
  EXPECT_ERROR(MPI_Put(values, 2, MPI_LONG, right, first, 1, MPI_LONG, win), MPI_ERR_TRUNCATE, "target");
  EXPECT_ERROR(MPI_Get(values, 1, MPI_LONG, right, first, 2, MPI_LONG, win), MPI_ERR_TRUNCATE, "origin");
  EXPECT_ERROR(MPI_Accumulate(&real, 1, MPI_DOUBLE, right, first, 1, MPI_LONG, MPI_SUM, win), MPI_ERR_TYPE, "differ");
  EXPECT_ERROR(MPI_Accumulate(&real, 1, MPI_DOUBLE, right, first, 1, MPI_DOUBLE, MPI_BOR, win), MPI_ERR_OP, "MPI_BOR");
  EXPECT_ERROR(MPI_Accumulate(values, 1, MPI_LONG, right, first, 1, MPI_LONG, MPI_OP_NULL, win), MPI_ERR_OP, "");
  EXPECT_ERROR(MPI_Compare_and_swap(&real, &real, values, MPI_DOUBLE, right, first, win), MPI_ERR_TYPE, "integer");
  OK(MPI_Win_unlock(right, win));
  OK(MPI_Barrier(all));
  EXPECT(is_series(values, 1, 4));
  for (int index = 0; index < cell_count; ++index) EXPECT(window->cells[index] == 0);
}

/* An origin that has used a region knows at once when it is gone. */
static void follows_attachments(const Window* window) {
  enum { count = 200 };
  static long pool[2 * count];
  const long value = 7;
  const MPI_Win win = window->win;
  MPI_Aint own, theirs;
  if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC) return;
  MPI_Get_address(pool, &own);
  OK(MPI_Win_lock_all(0, win));
  OK(put(window, &value, 1, right, 0));
  memset(pool, 0, sizeof pool);
  for (int index = 0; index < count; ++index) OK(MPI_Win_attach(win, pool + 2 * index, sizeof(long)));
  EXPECT_ERROR(MPI_Win_attach(win, pool + 1, 9), MPI_ERR_RMA_ATTACH, "overlaps");
  OK(MPI_Sendrecv(&own, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, all, MPI_STATUS_IGNORE));

  MPI_Datatype attached = every_nth(count, 2, MPI_LONG);
  long* values = series(1, count);
  OK(MPI_Put(values, count, MPI_LONG, right, theirs, 1, attached, win));
  OK(MPI_Win_flush(right, win));
  OK(MPI_Barrier(all));
  OK(MPI_Win_detach(win, pool + 2 * (count - 1)));
  EXPECT_ERROR(MPI_Win_detach(win, pool + 1), MPI_ERR_RMA_RANGE, "no memory");
  OK(MPI_Barrier(all));
  EXPECT_ERROR(MPI_Accumulate(values, count, MPI_LONG, right, theirs, 1, attached, MPI_SUM, win), MPI_ERR_RMA_RANGE,
               "attached");
  OK(MPI_Win_unlock_all(win));
  OK(MPI_Barrier(all));
  for (int index = 0; index < count; ++index) EXPECT(pool[2 * index] == index + 1 && pool[2 * index + 1] == 0);
  MPI_Type_free(&attached);
  free(values);
}

static void misuse(void) {
  join();
  on_every_kind(refuses_misuse);
  on_every_kind(follows_attachments);

  MPI_Win win;
  long* cells;
  const int is_culprit = me == ranks - 1;
  EXPECT_ERROR(MPI_Win_allocate(is_culprit ? -1 : 8, 1, MPI_INFO_NULL, all, &cells, &win), MPI_ERR_SIZE, "negative");
  EXPECT_ERROR(MPI_Win_create(&cells, 8, !is_culprit, MPI_INFO_NULL, all, &win), MPI_ERR_DISP, "unit");
  EXPECT_ERROR(MPI_Win_allocate(is_culprit ? 1L << 50 : 8, 1, MPI_INFO_NULL, all, &cells, &win), MPI_ERR_NO_MEM, "has");
  if (is_child()) {
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    EXPECT_ERROR(MPI_Win_create_dynamic(MPI_INFO_NULL, parent, &win), MPI_ERR_COMM, "intercommunicator");
  }

  MPI_Group everyone;
  MPI_Comm_group(all, &everyone);
  OK(MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &cells, &win));
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  EXPECT_ERROR(MPI_Win_post(everyone, 0, win), MPI_ERR_GROUP, "not in the window");
  EXPECT_ERROR(MPI_Win_start(everyone, 0, win), MPI_ERR_GROUP, "not in the window");
  OK(MPI_Win_free(&win));
}

static void unhandled_error(void) {
  MPI_Win win;
  long* cells;
  join();
  OK(MPI_Win_allocate(8, 8, MPI_INFO_NULL, all, &cells, &win));
  OK(MPI_Win_fence(0, win));
  if (me == 0) MPI_Put(cells, 1, MPI_LONG, 1, 1, 1, MPI_LONG, win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_fence(0, win);
}

/* The other ranks make no MPI call until rank 0 has been through whole epochs with them. They poll their window, which
 * MPI's unified model allows and C's calls a race. */
__attribute__((no_sanitize("thread"))) static void progresses_unattended(const Window* window) {
  if (me != 0) {
    while (__atomic_load_n(&window->cells[0], __ATOMIC_ACQUIRE) == 0) nap(1);
    for (int cell = 1; cell < cell_count; ++cell) EXPECT(window->cells[cell] == 4 + cell);
    return;
  }
  long* values = series(5, cell_count);
  for (int rank = 1; rank < ranks; ++rank) {
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->win));
    OK(put(window, values, cell_count - 1, rank, 1));
    OK(MPI_Win_unlock(rank, window->win));
    OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->win));
    EXPECT(fetch(window, 0, MPI_NO_OP, rank, 2) == 6 && fetch(window, 1, MPI_SUM, rank, 0) == 0);
    OK(MPI_Win_unlock(rank, window->win));
  }
  free(values);
}

static void passive_progress(void) {
  join();
  on_every_kind(progresses_unattended);
}

enum { thread_count = 3, thread_rounds = 100 };

static void* work_in_thread(void* argument) {
  static int threads_begun;
  const Window* window = argument;
  const long cell = 1 + me * thread_count + __atomic_fetch_add(&threads_begun, 1, __ATOMIC_RELAXED) % thread_count;
  for (long round = 0, seen = -1; round < thread_rounds; ++round) {
    fetch(window, 1, MPI_SUM, round % ranks, 0);
    OK(put(window, &round, 1, right, cell));
    OK(MPI_Win_flush(right, window->win));
    OK(get(window, &seen, 1, right, cell));
    OK(MPI_Win_flush_all(window->win));
    EXPECT(seen == round);
  }
  return NULL;
}

static void serves_threads(const Window* window) {
  pthread_t threads[thread_count];
  OK(MPI_Win_lock_all(0, window->win));
  for (int index = 0; index < thread_count; ++index) {
    pthread_create(&threads[index], NULL, work_in_thread, (void*)window);
  }
  for (int index = 0; index < thread_count; ++index) pthread_join(threads[index], NULL);
  OK(MPI_Barrier(all));
  EXPECT(total((int)fetch(window, 0, MPI_NO_OP, me, 0), all) == ranks * thread_count * thread_rounds);
  OK(MPI_Win_unlock_all(window->win));
}

static void threads(void) {
  join();
  on_every_kind(serves_threads);
}

static void expect_death(int code) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  expect(strstr(text, "has failed") != NULL, text, __FILE__, __LINE__);
}

/* The one child holds rank 0's lock in every kind of window when it leaves. Rank 0 is waiting for one of them by then.
 */
static void lose_lock_holder(int is_killed) {
  join();
  Window windows[] = {open_window(MPI_WIN_FLAVOR_ALLOCATE, 1), open_window(MPI_WIN_FLAVOR_CREATE, 1),
                      open_window(MPI_WIN_FLAVOR_CREATE, 0), open_window(MPI_WIN_FLAVOR_DYNAMIC, 0)};
  for (int kind = 0; is_child() && kind < 4; ++kind) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[kind].win));
  OK(MPI_Barrier(all));
  if (is_child()) {
    nap(50);
    if (is_killed) raise(SIGKILL);
    return;
  }
  for (int step = 0; step < 4; ++step) {
    const MPI_Win win = windows[(step + 2 * me) % 4].win;
    const int code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    is_killed ? expect_death(code) : EXPECT(code == MPI_SUCCESS && MPI_Win_unlock(0, win) == MPI_SUCCESS);
  }
  for (int kind = 0; kind < 4; ++kind) {
    EXPECT(MPI_Win_fence(0, windows[kind].win) != MPI_SUCCESS);
    EXPECT(MPI_Win_free(&windows[kind].win) != MPI_SUCCESS && windows[kind].win == MPI_WIN_NULL);
  }
  announce("survived");
}

static void lock_holder_killed(void) { lose_lock_holder(1); }
static void lock_holder_finalizes(void) { lose_lock_holder(0); }

/* Rank 0 is exposed to the one child, and every parent is accessing it, when it dies. */
static void target_killed(void) {
  join();
  Window exposed = open_window(MPI_WIN_FLAVOR_ALLOCATE, 1);
  Window windows[] = {open_window(MPI_WIN_FLAVOR_CREATE, 0), open_window(MPI_WIN_FLAVOR_CREATE, 1),
                      open_window(MPI_WIN_FLAVOR_ALLOCATE, 1)};
  const int child = ranks - 1;
  if (me == 0) OK(MPI_Win_post(group_of_rank(exposed.win, child), 0, exposed.win));
  for (int kind = 0; kind < 3; ++kind) OK(MPI_Win_lock_all(0, windows[kind].win));
  OK(MPI_Barrier(all));
  if (is_child()) nap(50), raise(SIGKILL);
  long* values = series(0, cell_count);
  for (int step = 0; step < 3; ++step) {
    const Window* window = &windows[(step + me) % 3];
    while (put(window, values, cell_count, child, 0) == MPI_SUCCESS &&
           MPI_Win_flush(child, window->win) == MPI_SUCCESS) {
    }
  }
  if (me == 0) expect_death(MPI_Win_wait(exposed.win));
  expect_death(MPI_Win_free(&exposed.win));
  for (int kind = 0; kind < 3; ++kind) {
    if (kind > 0) expect_death(MPI_Win_unlock_all(windows[kind].win));
    expect_death(MPI_Win_free(&windows[kind].win));
  }
  announce("survived");
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(accesses),
                                SCENARIO(properties),
                                SCENARIO(misuse),
                                SCENARIO(unhandled_error),
                                SCENARIO(passive_progress),
                                SCENARIO(threads),
                                SCENARIO(lock_holder_killed),
                                SCENARIO(lock_holder_finalizes),
                                SCENARIO(target_killed),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
