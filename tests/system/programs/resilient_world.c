/* What a resilient job's MPI_COMM_WORLD and its launcher do. It is plain MPI: see ulfm.c for recovery. */
#include <signal.h>

#include "scenario.h"

#define WORLD MPI_COMM_WORLD

static int number_in(const char* text) { return (int)strtol(text, NULL, 10); }

static int attribute(int key) {
  int* value = NULL;
  int is_set = 0;
  EXPECT(MPI_Comm_get_attr(WORLD, key, (void*)&value, &is_set) == MPI_SUCCESS && is_set);
  return *value;
}

static const char* host_name(void) {
  static char name[256];
  gethostname(name, sizeof name - 1);
  return name;
}

/* Every rank has been through MPI_Init, and none is still in this call when rank `last` leaves it. */
static void gather_at(int last, MPI_Comm comm) {
  if (rank_in(comm) != last) {
    send_int(0, last, comm);
    return;
  }
  for (int other = 0; other < size_of(comm); ++other) {
    if (other != last) receive_int(other, comm);
  }
}

static void await_end_of(int rank, MPI_Comm comm) {
  int value = 0;
  EXPECT(MPI_Recv(&value, 1, MPI_INT, rank, 1, comm, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

static MPI_Comm without(int rank, MPI_Comm comm) {
  MPI_Group all;
  MPI_Group rest;
  MPI_Comm made;
  MPI_Comm_group(comm, &all);
  MPI_Group_excl(all, 1, &rank, &rest);
  EXPECT(MPI_Comm_create_group(comm, rest, 0, &made) == MPI_SUCCESS);
  MPI_Group_free(&all);
  MPI_Group_free(&rest);
  return made;
}

static void check_groups(int rank, int size) {
  MPI_Group all;
  MPI_Group own;
  MPI_Group next;
  MPI_Group both;
  const int zero = 0;
  const int neighbour = (rank + 1) % size;
  int answer = 0;
  MPI_Comm_group(WORLD, &all);
  MPI_Comm_group(MPI_COMM_SELF, &own);
  EXPECT(MPI_Group_size(all, &answer) == MPI_SUCCESS && answer == size);
  EXPECT(MPI_Group_translate_ranks(own, 1, &zero, all, &answer) == MPI_SUCCESS && answer == rank);
  MPI_Group_incl(all, 1, &neighbour, &next);
  EXPECT(MPI_Group_rank(next, &answer) == MPI_SUCCESS && answer == MPI_UNDEFINED);
  MPI_Group_union(next, own, &both);
  EXPECT(MPI_Group_rank(both, &answer) == MPI_SUCCESS && answer == 1);
  MPI_Group_free(&next);
  MPI_Group_incl(all, 1, &rank, &next);
  EXPECT(MPI_Group_compare(next, own, &answer) == MPI_SUCCESS && answer == MPI_IDENT);
  MPI_Comm alone;
  EXPECT(MPI_Comm_create(MPI_COMM_SELF, next, &alone) == MPI_SUCCESS && size_of(alone) == 1);
  EXPECT(MPI_Comm_compare(alone, WORLD, &answer) == MPI_SUCCESS && answer == MPI_UNEQUAL);
  MPI_Comm_free(&alone);
  if (rank < 2) {
    EXPECT(MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 5, &alone) == MPI_SUCCESS);
    EXPECT(total(rank, alone) == 1 - rank);
    MPI_Comm_free(&alone);
  }
}

static void check_attributes(void) {
  char name[MPI_MAX_OBJECT_NAME];
  int answer = 0;
  EXPECT(MPI_Comm_get_name(WORLD, name, &answer) == MPI_SUCCESS && strcmp(name, "MPI_COMM_WORLD") == 0);
  EXPECT(attribute(MPI_TAG_UB) >= 32767 && attribute(MPI_UNIVERSE_SIZE) >= size_of(WORLD));
  int key = 0;
  void* value = NULL;
  MPI_Comm copy;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(WORLD, key, self);
  MPI_Comm_dup(WORLD, &copy);
  EXPECT(MPI_Comm_get_attr(copy, key, (void*)&value, &answer) == MPI_SUCCESS && answer && value == self);
  EXPECT(MPI_Comm_compare(copy, WORLD, &answer) == MPI_SUCCESS && answer == MPI_CONGRUENT);
  MPI_Comm_free(&copy);
  copy = WORLD;
  EXPECT_ERROR(MPI_Comm_free(&copy), MPI_ERR_COMM, "MPI_COMM_WORLD");
  EXPECT_ERROR(MPI_Comm_disconnect(&copy), MPI_ERR_COMM, "MPI_COMM_WORLD");
}

static void check_window(MPI_Comm comm) {
  const int rank = rank_in(comm);
  const int size = size_of(comm);
  int cell = -1;
  MPI_Win window;
  EXPECT(MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, comm, &window) == MPI_SUCCESS);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  EXPECT(cell == (rank + size - 1) % size);
  MPI_Win_free(&window);
}

static void check_shared_memory(MPI_Comm node) {
  int* own = NULL;
  int* first = NULL;
  int unit = 0;
  MPI_Aint bytes = 0;
  MPI_Win window;
  EXPECT(MPI_Win_allocate_shared(sizeof *own, sizeof *own, MPI_INFO_NULL, node, (void*)&own, &window) == MPI_SUCCESS);
  *own = 100 + rank_in(node);
  MPI_Win_fence(0, window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, (void*)&first);
  EXPECT(first[size_of(node) - 1] == 99 + size_of(node));
  MPI_Win_free(&window);
}

static void check_file(int rank, int size) {
  MPI_File file;
  int last = -1;
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  EXPECT(MPI_File_open(WORLD, "ranks", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  MPI_File_read_at_all(file, (size - 1) * (MPI_Offset)sizeof last, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT(last == size - 1);
  MPI_File_close(&file);
}

/* The native MPI still serves MPI_COMM_SELF. */
static void check_self(void) {
  const int sent = 7;
  int got = 0;
  MPI_Request request;
  MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  EXPECT(got == sent && MPI_Ibarrier(MPI_COMM_SELF, &request) == MPI_SUCCESS);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  char name[32];
  MPI_File file;
  snprintf(name, sizeof name, "own%d", rank_in(WORLD));
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  EXPECT(MPI_File_open(MPI_COMM_SELF, name, mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  EXPECT(MPI_File_write_all(file, &sent, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(MPI_File_close(&file) == MPI_SUCCESS);
  int* cell = NULL;
  MPI_Win window;
  EXPECT(MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_SELF, (void*)&cell, &window) == MPI_SUCCESS);
  EXPECT(MPI_Win_free(&window) == MPI_SUCCESS);
}

static void whole(void) {
  return_errors();
  const int rank = rank_in(WORLD);
  const int size = size_of(WORLD);
  EXPECT(total(rank, WORLD) == size * (size - 1) / 2);
  EXPECT(getenv("UCX_TLS") == NULL && getenv("HWLOC_COMPONENTS") == NULL);
  MPI_Comm node;
  EXPECT(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node) == MPI_SUCCESS);
  check_groups(rank, size);
  check_attributes();
  check_window(WORLD);
  check_shared_memory(node);
  check_file(rank, size);
  check_self();
  char input[32] = "";
  if (fgets(input, sizeof input, stdin) == NULL) input[0] = '\0';
  printf("rank %d of %d, %d on its host, program %d, input '%s'\n", rank, size, size_of(node), attribute(MPI_APPNUM),
         input);
}

static void sum(void) {
  const int ranks = total(1, WORLD);
  if (rank_in(WORLD) == 0) printf("%d ranks\n", ranks);
}

static void show(void) { announce(getenv(role) != NULL ? getenv(role) : "unset"); }

/* lose HOW RANK: that rank ends, and the others go on among themselves. */
static void lose(void) {
  const int victim = number_in(arguments[1]);
  return_errors();
  gather_at(victim, WORLD);
  if (rank_in(WORLD) == victim) {
    if (has_role("kill")) raise(SIGKILL);
    if (has_role("abort_self")) MPI_Abort(MPI_COMM_SELF, 4);
    if (has_role("abort")) MPI_Abort(WORLD, 42);
    if (has_role("finalize")) return;
    exit(number_in(role));
  }
  await_end_of(victim, WORLD);
  MPI_Comm rest = without(victim, WORLD);
  const int survivors = total(1, rest);
  if (rank_in(rest) == 0) printf("%d survivors\n", survivors);
}

/* The last rank never gets as far as MPI_Init. */
static void miss_the_last(void) {
  return_errors();
  await_end_of(size_of(WORLD) - 1, WORLD);
  printf("%d survivors\n", total(1, without(size_of(WORLD) - 1, WORLD)));
}

static void keep_the_default_handler(void) {
  gather_at(1, WORLD);
  if (rank_in(WORLD) == 1) raise(SIGKILL);
  if (rank_in(WORLD) == 0) receive_int(1, WORLD);
  pause();
}

static void fail_after_finalize(void) {
  const int rank = rank_in(WORLD);
  MPI_Finalize();
  exit(rank == 1 ? 5 : 0);
}

/* A communicator of `rest` and one new process, in a job of its own. */
static MPI_Comm add_one(MPI_Comm rest, const char* child_role) {
  MPI_Comm merged;
  MPI_Comm inter = rest == MPI_COMM_NULL ? parent : spawn_self(1, child_role, MPI_INFO_NULL, rest);
  EXPECT(MPI_Intercomm_merge(inter, rest == MPI_COMM_NULL, &merged) == MPI_SUCCESS);
  MPI_Comm_set_errhandler(merged, MPI_ERRORS_RETURN);
  return merged;
}

/* Rank 0 ends, by the argument. Its slot is the only one that a replacement can have. */
static void refill(void) {
  return_errors();
  if (is_child()) {
    printf("a replacement on %s makes %d\n", host_name(), total(1, add_one(MPI_COMM_NULL, "")));
    return;
  }
  gather_at(0, WORLD);
  if (rank_in(WORLD) == 0) {
    if (has_role("kill")) raise(SIGKILL);
    MPI_Finalize();
    await_file("done");
    exit(0);
  }
  await_end_of(0, WORLD);
  MPI_Comm rest = without(0, WORLD);
  MPI_Comm merged = add_one(rest, "");
  MPI_Comm more;
  EXPECT_ERROR(MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, rest, &more, MPI_ERRCODES_IGNORE),
               MPI_ERR_SPAWN, "room for 0");
  total(1, merged);
  write_file("done", "");
}

/* hand_over STATUS: the job dies after it has spawned one process, which waits for the file "go" and exits so. */
static void hand_over(void) {
  return_errors();
  MPI_Comm merged = add_one(is_child() ? MPI_COMM_NULL : WORLD, role);
  const int heir = size_of(merged) - 1;
  if (!is_child()) {
    receive_int(heir, merged);
    raise(SIGKILL);
  }
  for (int rank = 0; rank < heir; ++rank) send_int(0, rank, merged);
  for (int rank = 0; rank < heir; ++rank) await_end_of(rank, merged);
  announce("the heir is alone");
  await_file("go");
  announce("the heir leaves");
  MPI_Finalize();
  exit(number_in(role));
}

/* The one rank dies the moment that its spawn returns. */
static void spawn_and_die(void) {
  if (!is_child()) {
    spawn_self(1, "", MPI_INFO_NULL, WORLD);
    raise(SIGKILL);
  }
  MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  await_end_of(0, parent);
  announce("the heir is alone");
}

/* children KEY: rank 0 of three children dies. KEY is the value for dpm_resilient, or "" for none. */
static void children(void) {
  return_errors();
  if (is_child()) {
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    if (rank_in(WORLD) == 0) {
      receive_int(0, parent);
      raise(SIGKILL);
    }
    if (has_role("false")) pause();
    await_end_of(0, WORLD);
    send_int(total(1, without(0, WORLD)), 0, parent);
    return;
  }
  MPI_Comm inter = spawn_self(3, role, *role ? info_with("dpm_resilient", role) : MPI_INFO_NULL, WORLD);
  send_int(0, 0, inter);
  int survivors = 0;
  for (int rank = 1; rank < 3; ++rank) MPI_Recv(&survivors, 1, MPI_INT, rank, 0, inter, MPI_STATUS_IGNORE);
  printf("%d children survive\n", survivors);
}

/* The ranks from the argument on are on a host that the test cuts off. The others replace one. */
static void outlive_a_host(void) {
  return_errors();
  if (is_child()) {
    printf("a replacement on %s makes %d\n", host_name(), total(1, add_one(MPI_COMM_NULL, "")));
    return;
  }
  const int kept = number_in(role);
  MPI_Comm rest;
  MPI_Comm_split(WORLD, rank_in(WORLD) < kept, 0, &rest);
  gather_at(0, WORLD);
  if (rank_in(WORLD) == 0) announce("running");
  if (rank_in(WORLD) >= kept) pause();
  for (int rank = kept; rank < size_of(WORLD); ++rank) await_end_of(rank, WORLD);
  if (rank_in(WORLD) == 0) announce("they are gone");
  total(1, add_one(rest, ""));
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {SCENARIO(whole),
                                       SCENARIO(sum),
                                       SCENARIO(show),
                                       SCENARIO(lose),
                                       SCENARIO(miss_the_last),
                                       SCENARIO(keep_the_default_handler),
                                       SCENARIO(fail_after_finalize),
                                       SCENARIO(refill),
                                       SCENARIO(hand_over),
                                       SCENARIO(spawn_and_die),
                                       SCENARIO(children),
                                       SCENARIO(outlive_a_host),
                                       {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
