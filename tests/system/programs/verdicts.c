/* Constructors, windows and files when a member dies. The survivors are the world and two children. */
#include <dpm.h>
#include <signal.h>

#include "merged.h"

/* The survivors; these and a victim, merged; and the intercommunicator between them. */
static MPI_Comm survivors, all, with_victim;

static int is_victim(void) { return has_role("victim"); }

/* The victim is the first of all or the last. */
static void add_victim(int is_first) {
  with_victim = is_victim() ? parent : spawn_self(1, "victim", MPI_INFO_NULL, survivors);
  MPI_Comm_set_errhandler(with_victim, MPI_ERRORS_RETURN);
  SUCCEED(MPI_Bcast(&is_first, 1, MPI_INT,
                    is_victim()               ? 0
                    : rank_in(survivors) == 0 ? MPI_ROOT
                                              : MPI_PROC_NULL,
                    with_victim));
  SUCCEED(MPI_Intercomm_merge(with_victim, is_victim() != is_first, &all));
}

static void drop_victim(void) {
  SUCCEED(MPI_Comm_disconnect(&all));
  SUCCEED(MPI_Comm_disconnect(&with_victim));
}

/* The victim returns once every survivor is past this, so that its death fails nothing earlier. */
static void line_up(void) {
  if (!is_victim()) SUCCEED(MPI_Barrier(survivors));
  if (!is_victim() && rank_in(survivors) == 0) send_int(0, 0, with_victim);
  if (is_victim()) receive_int(0, with_victim);
}

static void begin(void) {
  return_errors();
  survivors = is_victim() ? MPI_COMM_SELF : grow(2);
}

static int make_group(MPI_Comm members, MPI_Comm* made) {
  MPI_Group group;
  MPI_Comm_group(members, &group);
  const int code = MPI_Comm_create_group(all, group, 7, made);
  MPI_Group_free(&group);
  return code;
}

enum { merge, duplicate, duplicate_later, split, create_group, graph, bridge, window, kinds };

/* Makes an object of that kind with the victim in it, and frees it. */
static int construct(int kind) {
  static int memory;
  const int rank = rank_in(all), one = 1;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Request request;
  MPI_Win win;
  int code = MPI_SUCCESS;
  if (kind == merge) code = MPI_Intercomm_merge(with_victim, is_victim(), &made);
  if (kind == duplicate) code = MPI_Comm_dup(all, &made);
  if (kind == duplicate_later) {
    SUCCEED(MPI_Comm_idup(all, &made, &request));
    code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (kind == split) code = MPI_Comm_split(all, rank % 2, 0, &made);
  if (kind == create_group) code = make_group(all, &made);
  if (kind == graph) code = MPI_Dist_graph_create(all, 1, &rank, &one, &one, &one, MPI_INFO_NULL, 0, &made);
  if (kind == bridge) code = MPI_Intercomm_create(survivors, 0, with_victim, 0, 3, &made);
  if (kind == window) code = MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, all, &win);
  if (code != MPI_SUCCESS) return code;
  if (kind == window) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_free(&win);
    EXPECT(win == MPI_WIN_NULL);
  } else {
    SUCCEED(MPI_Comm_free(&made));
  }
  return code;
}

static int share_kind(int kind) {
  SUCCEED(MPI_Allreduce(MPI_IN_PLACE, &kind, 1, MPI_INT, MPI_MAX, all));
  return kind;
}

/* The argument is the number of victims. Each dies at a random moment in a loop of one kind of constructor. */
static void under_fire(void) {
  begin();
  srand(getpid());
  for (int round = 0; is_victim() || round < strtol(role, NULL, 10); ++round) {
    add_victim(round / kinds % 2);
    const int kind = share_kind(round % kinds);
    for (int warm_up = 0; warm_up < 3; ++warm_up) SUCCEED(construct(kind));
    line_up();
    if (is_victim()) ualarm(1 + rand() % 2000, 0);
    int successes = 0;
    while (construct(kind) == MPI_SUCCESS) ++successes;
    EXPECT(!is_victim());
    const int sum = total(successes, survivors);
    if (sum != successes * size_of(survivors)) fprintf(stderr, "kind %d: %d successes here\n", kind, successes);
    EXPECT(sum == successes * size_of(survivors));
    drop_victim();
  }
}

/* Rank 0 is in the call when the victim dies, and calls again afterwards. The other survivors never call: they wait for
 * its message. */
static void others_never_call(void) {
  begin();
  const int tried[] = {merge, split, create_group};
  for (int round = 0; round < 3; ++round) {
    add_victim(0);
    line_up();
    if (is_victim()) {
      nap(50);
      raise(SIGKILL);
    }
    if (rank_in(survivors) == 0) {
      for (int again = 0; again < 2; ++again) EXPECT_ERROR(construct(tried[round]), PEER_DIED, "has failed");
      for (int other = 1; other < size_of(survivors); ++other) send_int(0, other, survivors);
    } else {
      receive_int(0, survivors);
    }
    MPI_Comm rest;
    SUCCEED(make_group(survivors, &rest));
    EXPECT(total(1, rest) == size_of(survivors));
    SUCCEED(MPI_Comm_free(&rest));
    drop_victim();
  }
}

static int failed_count(void) {
  MPI_Group failed;
  int count = 0;
  SUCCEED(DPM_Comm_get_failed(all, &failed));
  MPI_Group_size(failed, &count);
  MPI_Group_free(&failed);
  return count;
}

/* The kernel tells an origin of the death before any link does. */
static void window_in_an_epoch(void) {
  enum { length = 4096 };
  static int memory[length], data[length];
  begin();
  for (int round = 0; round < 6; ++round) {
    add_victim(1);
    const int kind = share_kind(round % 3);
    MPI_Info info = info_with("dpm_direct_access", kind == 2 ? "false" : "true");
    MPI_Win win;
    SUCCEED(MPI_Win_create(memory, sizeof memory, sizeof(int), info, all, &win));
    MPI_Info_free(&info);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    SUCCEED(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
    line_up();
    if (is_victim()) raise(SIGKILL);
    int code = MPI_SUCCESS;
    while (code == MPI_SUCCESS) {
      code = kind == 0 ? MPI_Get(data, length, MPI_INT, 0, 0, length, MPI_INT, win)
                       : MPI_Put(data, length, MPI_INT, 0, 0, length, MPI_INT, win);
    }
    EXPECT(class_of(code) == PEER_DIED && failed_count() == 1);
    EXPECT(class_of(MPI_Win_free(&win)) == PEER_DIED && win == MPI_WIN_NULL);
    drop_victim();
  }
}

/* The victim is rank 0, which keeps the shared pointer. */
static void file_in_an_access(void) {
  begin();
  add_victim(1);
  MPI_File file;
  int value = 0;
  SUCCEED(MPI_File_open(all, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  SUCCEED(MPI_File_write_at_all_begin(file, 4L * rank_in(all), &value, 1, MPI_INT));
  line_up();
  if (is_victim()) raise(SIGKILL);
  while (MPI_File_write_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS) continue;
  EXPECT(failed_count() == 1);
  EXPECT(class_of(MPI_File_close(&file)) == PEER_DIED && file == MPI_FILE_NULL);
  EXPECT(class_of(MPI_File_open(all, "data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)) == PEER_DIED);
  drop_victim();
  SUCCEED(MPI_File_open(survivors, "data", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
  SUCCEED(MPI_File_close(&file));
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(under_fire),
                                SCENARIO(others_never_call),
                                SCENARIO(window_in_an_epoch),
                                SCENARIO(file_in_an_access),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
