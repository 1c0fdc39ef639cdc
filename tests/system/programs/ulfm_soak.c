/* ulfm_soak soak RANKS KILLS SEED: a resilient world works, loses ranks and replaces them, over and over.
 *
 * The seed says which ranks are doomed, and after what time. A timer kills them, so that happens at any instruction: at
 * work, or in the recovery from another's death. Some replacements are doomed from before their MPI_Init. Each process
 * keeps a digest of every outcome that must be the same for all, and they compare it whenever they are whole. */
#include <dirent.h>
#include <dpm.h>
#include <stdint.h>

#include "ulfm.h"

enum { most_ranks = 64 };

typedef struct {
  uint64_t digest;
  int round;
  int kills;
} History;

static MPI_Comm team;
static History history;
static int is_new, is_doomed;
static int ranks, kills, seed;

/* SplitMix64's finalizer. */
static uint64_t mix(uint64_t state, uint64_t value) {
  uint64_t bits = state + value + 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

/* The same on all ranks. */
static int pick(int purpose, int limit) { return (int)(mix(mix(mix(0, seed), history.round), purpose) % limit); }

static int record(int outcome) {
  history.digest = mix(history.digest, outcome);
  return outcome;
}

static void die_after(long microseconds) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec time = {.it_value = {microseconds / 1000000, microseconds % 1000000 * 1000 + 1}};
  timer_t timer;
  EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &time, NULL) == 0);
  is_doomed = 1;
}

#define WORKS(call) works(call, __LINE__)

static int works(int code, int line) {
  if (code != MPI_SUCCESS && code != MPIX_ERR_REVOKED) expect_error(code, MPIX_ERR_PROC_FAILED, "", __FILE__, line);
  return code == MPI_SUCCESS;
}

/* Whether all have succeeded. */
static int all_of(int has_succeeded) {
  if (!has_succeeded) OK(MPIX_Comm_revoke(team));
  int flag = has_succeeded;
  const int is_whole = record(WORKS(MPIX_Comm_agree(team, &flag)));
  return record(flag) && is_whole;
}

static int sums(MPI_Comm comm, int count) {
  for (int index = 0; index < count; ++index) outgoing[index] = index;
  if (!WORKS(MPI_Allreduce(outgoing, incoming, count, MPI_INT, MPI_SUM, comm))) return 0;
  const int size = size_of(comm);
  for (int index = 0; index < count; ++index) EXPECT(incoming[index] == index * size);
  return 1;
}

static int shifts(int count) {
  const int rank = rank_in(team), left = (rank + ranks - 1) % ranks;
  for (int index = 0; index < count; ++index) outgoing[index] = rank + index;
  const int code = MPI_Sendrecv(outgoing, count, MPI_INT, (rank + 1) % ranks, 0, incoming, count, MPI_INT,
                                count == 1 ? MPI_ANY_SOURCE : left, 0, team, MPI_STATUS_IGNORE);
  for (int index = 0; code == MPI_SUCCESS && index < count; ++index) EXPECT(incoming[index] == left + index);
  return WORKS(code);
}

static int duplicates(void) {
  MPI_Comm copy;
  if (!record(WORKS(MPI_Comm_dup(team, &copy)))) return 0;
  const int has_summed = sums(copy, 1);
  OK(MPI_Comm_disconnect(&copy));
  return has_summed;
}

static int uses_a_window(int is_direct) {
  MPI_Info info = info_with("dpm_direct_access", is_direct ? "true" : "false");
  MPI_Win window;
  const int is_made = WORKS(MPI_Win_create(incoming, sizeof incoming, sizeof(int), info, team, &window));
  MPI_Info_free(&info);
  if (!record(is_made)) return 0;
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  const int target = (rank_in(team) + 1) % ranks;
  const int has_put = WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window)) &&
                      WORKS(MPI_Put(outgoing, 4096, MPI_INT, target, 0, 4096, MPI_INT, window)) &&
                      WORKS(MPI_Win_unlock(target, window)) && WORKS(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
  const int is_freed = WORKS(MPI_Win_free(&window));
  EXPECT(window == MPI_WIN_NULL);
  return has_put && is_freed;
}

static int uses_a_file(void) {
  MPI_File file;
  if (!record(WORKS(MPI_File_open(team, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file)))) return 0;
  const int has_written = WORKS(MPI_File_write_shared(file, outgoing, 8, MPI_INT, MPI_STATUS_IGNORE)) &&
                          WORKS(MPI_File_write_ordered(file, outgoing, 8, MPI_INT, MPI_STATUS_IGNORE));
  const int is_closed = WORKS(MPI_File_close(&file));
  EXPECT(file == MPI_FILE_NULL);
  return has_written && is_closed;
}

/* With nothing to do, the ranks only agree. */
static int does_a_step(int kind) {
  if (kind == 0) return sums(team, 1) && sums(team, long_count);
  if (kind == 1) return shifts(1) && shifts(long_count);
  if (kind == 2) return duplicates();
  if (kind == 3 || kind == 4) return uses_a_window(kind == 3);
  return kind > 5 || uses_a_file();
}

static void shrink(void) {
  MPI_Comm survivors;
  OK(MPIX_Comm_shrink(team, &survivors));
  record(size_of(survivors));
  replace(&team, survivors);
}

static int merges(MPI_Comm inter, MPI_Comm* merged) {
  const int has_merged = record(WORKS(MPI_Intercomm_merge(inter, inter == parent, merged)));
  if (inter == parent) parent = MPI_COMM_NULL;
  OK(MPI_Comm_free(&inter));
  return has_merged;
}

static int grows(int attempt) {
  if (size_of(team) == ranks) return 1;
  char lifetime[16];
  snprintf(lifetime, sizeof lifetime, "%d", attempt == 0 && pick(1, 8) == 0 ? pick(2, 60000) : -1);
  char* words[] = {scenario_name, arguments[0], arguments[1], arguments[2], lifetime, NULL};
  MPI_Comm inter, merged;
  const int code =
      MPI_Comm_spawn(self, words, ranks - size_of(team), placed(MPI_INFO_NULL), 0, team, &inter, MPI_ERRCODES_IGNORE);
  if (!record(class_of(code) != MPI_ERR_SPAWN && WORKS(code)) || !merges(inter, &merged)) return 0;
  replace(&team, merged);
  return 1;
}

/* Newcomers take the history over, and the others must have the same. Gives how many are doomed, or -1. */
static int compare_histories(void) {
  struct {
    History history;
    int is_new, is_doomed;
  } all[most_ranks], own = {history, is_new, is_doomed};
  const int has_gathered = WORKS(MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, team));
  if (!all_of(has_gathered)) return -1;
  int doomed = 0;
  EXPECT(!all[0].is_new);
  for (int rank = 0; rank < ranks; ++rank) {
    EXPECT(all[rank].is_new || memcmp(&all[rank].history, &all[0].history, sizeof history) == 0);
    doomed += all[rank].is_doomed;
  }
  history = all[0].history;
  is_new = 0;
  return doomed;
}

static int recover(void) {
  for (int attempt = is_new;; ++attempt) {
    shrink();
    const int doomed = grows(attempt) ? compare_histories() : -1;
    if (doomed >= 0) return doomed;
  }
}

/* Up to three, so that some survive. The first dies at work, and the others with it or in the recovery. */
static void doom_some(void) {
  const int count = 1 + pick(3, 3), first = pick(4, 4) == 0 ? 0 : pick(5, ranks), stride = 1 + pick(6, 2);
  const int soon = pick(7, 5000), spans[] = {1, 3000, 20000, 100000};
  for (int victim = 0; victim < count; ++victim) {
    if (rank_in(team) != (first + victim * stride) % ranks) continue;
    die_after(soon + (victim == 0 ? 0 : pick(10 + victim, spans[pick(20 + victim, 4)])));
  }
  history.kills += count;
}

static int count_descriptors(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static void soak(void) {
  return_errors();
  is_new = is_child();
  if (is_new) {
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    if (!merges(parent, &team)) return;
  } else {
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &team));
  }
  for (int doomed = compare_histories();; doomed = -1) {
    if (doomed < 0) doomed = recover();
    if (doomed == 0 && history.kills >= kills) break;
    ++history.round;
    if (doomed == 0) doom_some();
    for (int step = 0; all_of(does_a_step(pick(100 + step, 7))); ++step) {
    }
  }
  printf("whole after %d kills in %d rounds, with digest %016llx and %d descriptors\n", history.kills, history.round,
         (unsigned long long)history.digest, count_descriptors());
  OK(MPI_Comm_disconnect(&team));
}

int main(int argc, char** argv) {
  EXPECT(argc >= 5);
  ranks = (int)strtol(argv[2], NULL, 10);
  kills = (int)strtol(argv[3], NULL, 10);
  seed = (int)strtol(argv[4], NULL, 10);
  EXPECT(ranks >= 6 && ranks <= most_ranks);
  if (argc > 5 && argv[5][0] != '-') die_after(strtol(argv[5], NULL, 10));
  const Scenario scenarios[] = {SCENARIO(soak), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
