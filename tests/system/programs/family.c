/* Parents and children that fail, for the tests of what the process manager does about it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "scenario.h"

enum { MOST_CHILDREN = 128, LARGE = 1 << 20 };

/* Large enough to set up the shared memory between two jobs. */
static void trade(MPI_Comm comm) {
  static char block[LARGE];
  if (rank_in(comm) > 0) return;
  EXPECT(MPI_Sendrecv_replace(block, LARGE, MPI_CHAR, 0, 0, 0, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

static void introduce(const char* name) {
  printf("%s %d\n", name, (int)getpid());
  fflush(stdout);
}

static void answer(void) {
  EXPECT(prctl(PR_GET_TIMERSLACK) < 200000); /* a crowd has more, but only within MPI_Init */
  send_int(total(rank_in(MPI_COMM_WORLD), MPI_COMM_WORLD), 0, parent);
  MPI_Comm_disconnect(&parent);
}

static void spawn_healthy(int count) {
  MPI_Comm children;
  EXPECT(MPI_Comm_spawn(self, (char*[]){"answer", NULL}, count, placed(MPI_INFO_NULL), 0, MPI_COMM_WORLD, &children,
                        MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  EXPECT(remote_size_of(children) == count);
  for (int rank = 0; rank < count && rank_in(MPI_COMM_WORLD) == 0; ++rank)
    EXPECT(receive_int(rank, children) == count * (count - 1) / 2);
  MPI_Comm_disconnect(&children);
}

static void lone_abort(void) {
  if (is_child()) {
    receive_int(0, parent);
    announce("last words");
    MPI_Abort(MPI_COMM_WORLD, 7);
  }
  MPI_Comm child = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
  MPI_Comm_set_errhandler(child, MPI_ERRORS_RETURN);
  send_int(0, 0, child);
  int word = 0;
  EXPECT_ERROR(MPI_Recv(&word, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE), PEER_DIED, "has failed");
  await_file("go");
}

static void crowd(void) { spawn_healthy(atoi(role)); }

/* Prints the error on each rank. */
static void spawn_in_vain(const char* command, char** words, int count, MPI_Info info) {
  int codes[MOST_CHILDREN] = {MPI_SUCCESS};
  MPI_Comm children = MPI_COMM_WORLD;
  const int code = MPI_Comm_spawn(command, words, count, placed(info), 0, MPI_COMM_WORLD, &children, codes);
  EXPECT_ERROR(code, MPI_ERR_SPAWN, "");
  EXPECT(children == MPI_COMM_NULL);
  for (int rank = 0; rank < count; ++rank) EXPECT(class_of(codes[rank]) == MPI_ERR_SPAWN);
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  printf("error: %s\n", text);
  fflush(stdout);
}

/* COUNT TIMEOUT COMMAND ARGUMENT...: that spawn fails, and after the test's "go" another works. */
static void doomed(void) {
  return_errors();
  MPI_Info info = info_with("timeout", arguments[1]);
  spawn_in_vain(arguments[2], arguments + 3, atoi(arguments[0]), info);
  MPI_Info_free(&info);
  await_file("go");
  unsetenv("DPM_TIMEOUT");
  spawn_healthy(2);
}

static void doomed_later(void) {
  announce("ready");
  await_file("begin");
  doomed();
}

/* COUNT SIZE: a spawn with that many arguments of that size fails. */
static void verbose(void) {
  const int count = atoi(arguments[0]);
  const size_t size = atoi(arguments[1]);
  char* word = memset(calloc(size + 1, 1), 'x', size);
  char** words = calloc(count + 1, sizeof *words);
  for (int index = 0; index < count; ++index) words[index] = word;
  return_errors();
  spawn_in_vain(self, words, 1, MPI_INFO_NULL);
  free(words);
  free(word);
  spawn_healthy(1);
}

/* Tries a spawn with each number of free descriptors from none up, until one works. */
static void short_of_descriptors(void) {
  enum { LIMIT = 200 };
  int held[LIMIT];
  int count = 0;
  return_errors();
  if (has_role("later")) spawn_healthy(1);
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = LIMIT;
  setrlimit(RLIMIT_NOFILE, &limit);
  while ((held[count] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0) ++count;

  MPI_Comm child;
  MPI_Info info = info_with("timeout", "20");
  for (int code; (code = MPI_Comm_spawn(self, (char*[]){"answer", NULL}, 1, info, 0, MPI_COMM_SELF, &child,
                                        MPI_ERRCODES_IGNORE)) != MPI_SUCCESS;) {
    EXPECT_ERROR(code, MPI_ERR_SPAWN, "out of file descriptors");
    EXPECT(count > 0);
    close(held[--count]);
  }
  EXPECT(receive_int(0, child) == 0);
  while (count > 0) close(held[--count]);
  MPI_Comm_disconnect(&child);
  MPI_Info_free(&info);
}

static void wait_in_vain(MPI_Comm comm) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

/* The test kills the manager. */
static void orphaned(void) {
  if (is_child()) await_file("never");
  return_errors();
  MPI_Comm children = spawn_self(2, "", MPI_INFO_NULL, MPI_COMM_WORLD);
  announce("ready");
  wait_in_vain(children);
  MPI_Comm_disconnect(&children);
  announce("bereaved");
  await_file("go");
  spawn_healthy(2);
}

/* A root, two children that compute, a grandchild that waits in MPI, and a leaver that has disconnected. */
static void dynasty(void) {
  if (is_child()) trade(parent);
  if (has_role("leaver")) MPI_Comm_disconnect(&parent);
  introduce(*role != '\0' ? role : "root");
  if (has_role("leaver")) {
    await_file("go");
    return write_file("left", "");
  }
  if (has_role("grandchild")) {
    wait_in_vain(parent);
    await_file("never");
  }
  trade(has_role("child") ? spawn_self(1, "grandchild", MPI_INFO_NULL, MPI_COMM_WORLD)
                          : spawn_self(2, "child", MPI_INFO_NULL, MPI_COMM_WORLD));
  if (has_role("child")) await_file("never");
  MPI_Comm leaver = spawn_self(1, "leaver", MPI_INFO_NULL, MPI_COMM_WORLD);
  trade(leaver);
  MPI_Comm_disconnect(&leaver);
  await_file("abort");
  MPI_Abort(MPI_COMM_WORLD, 9);
}

/* The child ends in the way that the role names, once it has disconnected. Errors are fatal throughout. */
static void prodigal(void) {
  MPI_Comm other = is_child() ? parent : spawn_self(2, role, MPI_INFO_NULL, MPI_COMM_WORLD);
  const int was_spawned = is_child();
  trade(other);
  MPI_Comm_disconnect(&other);
  if (was_spawned) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0) await_file("never");
    if (has_role("abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (has_role("kill")) raise(SIGKILL);
    _exit(3);
  }
  await_file("go");
  spawn_healthy(1);
}

/* The argument is a command that starts the children. The test kills one of them, or the manager. */
static void behind_a_wrapper(void) {
  if (is_child()) {
    introduce(rank_in(parent) == 0 ? "first" : "second");
    await_file("never");
  }
  return_errors();
  MPI_Comm children;
  EXPECT(MPI_Comm_spawn(role, (char*[]){self, scenario_name, "child", NULL}, 2, placed(MPI_INFO_NULL), 0,
                        MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  wait_in_vain(children);
  MPI_Comm_disconnect(&children);
  await_file("go");
}

/* A worker that has left its parent, and says when the test has let it go. */
static void idle(void) {
  MPI_Comm_disconnect(&parent);
  const int gate = open("gate", O_RDONLY);
  EXPECT(flock(gate, LOCK_SH) == 0);
  announce("a worker is done");
}

/* Spawns that many idle workers, each a job, or until a spawn fails. The test first sets the manager's limit. */
static void workforce(void) {
  return_errors();
  spawn_healthy(1);
  announce("ready");
  await_file("begin");
  int count = 0;
  for (int code = MPI_SUCCESS; code == MPI_SUCCESS && count < atoi(role);) {
    MPI_Comm worker;
    code =
        MPI_Comm_spawn(self, (char*[]){"idle", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &worker, MPI_ERRCODES_IGNORE);
    if (code != MPI_SUCCESS) EXPECT_ERROR(code, MPI_ERR_SPAWN, "ulimit -Hn");
    if (code == MPI_SUCCESS) count += MPI_Comm_disconnect(&worker) == MPI_SUCCESS;
  }
  printf("hired %d\n", count);
  fflush(stdout);
  await_file("go");
  spawn_healthy(1);
}

/* Spawns that many workers, one after another, for each line of its input. */
static void turnover(void) {
  char line[16];
  for (int round = 1; fgets(line, sizeof line, stdin) != NULL; ++round) {
    for (int spawns = atoi(line); spawns > 0; --spawns) spawn_healthy(1);
    printf("round %d\n", round);
    fflush(stdout);
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(answer),
                                SCENARIO(crowd),
                                SCENARIO(lone_abort),
                                SCENARIO(doomed),
                                SCENARIO(doomed_later),
                                SCENARIO(verbose),
                                SCENARIO(short_of_descriptors),
                                SCENARIO(orphaned),
                                SCENARIO(dynasty),
                                SCENARIO(prodigal),
                                SCENARIO(behind_a_wrapper),
                                SCENARIO(idle),
                                SCENARIO(workforce),
                                SCENARIO(turnover),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
