/* The calls of dpm.h. */
#include <dpm.h>
#include <signal.h>

#include "scenario.h"

#define OK(call) EXPECT((call) == MPI_SUCCESS)

static int was_cancelled(MPI_Request* request) {
  MPI_Status status;
  int flag = -1;
  OK(MPI_Wait(request, &status));
  MPI_Test_cancelled(&status, &flag);
  return flag;
}

static MPI_Comm merged(MPI_Comm inter, int high) {
  MPI_Comm all;
  OK(MPI_Intercomm_merge(inter, high, &all));
  OK(MPI_Comm_free(&inter));
  return all;
}

/* Two spawns with different roots are pending at once, with a collective between them and a receive beside them. */
static void spawn_twice(MPI_Comm from) {
  const int rank = rank_in(from), last = size_of(from) - 1;
  char* words[] = {scenario_name, "leaf", NULL};
  char *commands[] = {self, self}, **all_words[] = {words, words};
  const int counts[] = {1, 2};
  const MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  MPI_Comm children[2];
  MPI_Request requests[3];
  MPI_Status statuses[3];
  int codes[3] = {-1, -1, -1}, note = 0;
  OK(DPM_Comm_ispawn(rank == last ? self : NULL, words, 1, MPI_INFO_NULL, last, from, children, MPI_ERRCODES_IGNORE,
                     requests));
  EXPECT(total(1, from) == last + 1);
  OK(DPM_Comm_ispawn_multiple(2, commands, all_words, counts, infos, 0, from, children + 1, codes, requests + 1));
  words[0] = "the inputs have been copied";
  MPI_Irecv(&note, 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests + 2);
  for (int done = 0, index; done < 2; ++done) {
    OK(MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE));
    EXPECT(index < 2);
  }
  send_int(7, 0, MPI_COMM_SELF);
  OK(MPI_Waitall(3, requests, statuses));
  EXPECT(note == 7 && codes[0] == MPI_SUCCESS && codes[2] == MPI_SUCCESS);
  EXPECT(total(0, children[0]) == 1 && total(0, children[1]) == 3);
  for (int index = 0; index < 2; ++index) OK(DPM_Comm_idisconnect(children + index, requests + index));
  EXPECT(children[0] == MPI_COMM_NULL && children[1] == MPI_COMM_NULL);
  OK(MPI_Waitall(2, requests, statuses));
}

static void ispawn(void) {
  if (has_role("leaf")) {
    total(1, parent);
    OK(MPI_Comm_disconnect(&parent));
  } else if (is_child()) {
    spawn_twice(merged(parent, 1));
  } else {
    spawn_twice(MPI_COMM_WORLD);
    spawn_twice(merged(spawn_self(1, "member", MPI_INFO_NULL, MPI_COMM_WORLD), 0));
  }
}

static void ispawn_errors(void) {
  return_errors();
  MPI_Comm children = MPI_COMM_SELF, copy, world = MPI_COMM_WORLD;
  MPI_Request request;
  int codes[2] = {0, 0};
  EXPECT_ERROR(DPM_Comm_ispawn(self, NULL, 1, MPI_INFO_NULL, 9, world, &children, codes, &request), MPI_ERR_ROOT,
               "DPM_Comm_ispawn: root 9");
  EXPECT(request == MPI_REQUEST_NULL);
  EXPECT_ERROR(DPM_Comm_iaccept("", MPI_INFO_NULL, 0, MPI_COMM_NULL, &children, &request), MPI_ERR_COMM, "NULL");
  EXPECT_ERROR(DPM_Comm_iconnect("", MPI_INFO_NULL, 0, world, &children, NULL), MPI_ERR_ARG, "request");
  EXPECT_ERROR(DPM_Comm_idisconnect(&world, &request), MPI_ERR_COMM, "predefined");

  OK(DPM_Comm_iconnect("no port", MPI_INFO_NULL, 0, world, &children, &request));
  EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_PORT, "port");

  MPI_Comm_dup(world, &copy);
  OK(DPM_Comm_ispawn("./missing", NULL, 2, MPI_INFO_NULL, 0, copy, &children, codes, &request));
  MPI_Comm_free(&copy);
  EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_SPAWN, "missing");
  EXPECT(children == MPI_COMM_NULL && class_of(codes[1]) == MPI_ERR_SPAWN);

  MPI_Comm_dup(world, &copy);
  OK(DPM_Comm_idisconnect(&copy, &request));
  EXPECT(copy == MPI_COMM_NULL && !was_cancelled(&request));
}

/* The world's halves are server and client. */
static MPI_Comm half_with_port(char* port) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, 0, &half);
  if (rank_in(MPI_COMM_WORLD) == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
  return half;
}

static void meet(const char* port, MPI_Comm half, MPI_Comm* other, MPI_Request* request) {
  const int serves = rank_in(MPI_COMM_WORLD) % 2 == 0;
  OK((serves ? DPM_Comm_iaccept : DPM_Comm_iconnect)(port, MPI_INFO_NULL, 0, half, other, request));
}

static void cancel(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm half = half_with_port(port), other;
  MPI_Request request;
  for (int side = 0; side < 2; ++side) {
    if (rank_in(MPI_COMM_WORLD) % 2 == side) {
      int flag = 0;
      meet(port, half, &other, &request);
      for (int look = 0; look < 100 && !flag; ++look) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
      EXPECT(total(flag, half) == 0);
      if (rank_in(half) == 0) OK(MPI_Cancel(&request));
      EXPECT(was_cancelled(&request) && other == MPI_COMM_NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  meet(port, half, &other, &request);
  if (rank_in(half) != 0) OK(MPI_Cancel(&request));
  EXPECT(!was_cancelled(&request) && total(1, other) == remote_size_of(other));
  OK(MPI_Comm_disconnect(&other));
}

/* The first job would never call MPI_Init. The others are cancelled at about the time at which they connect. */
static void cancel_spawn(void) {
  if (is_child()) return (void)MPI_Comm_disconnect(&parent);
  char *hour[] = {"3600", NULL}, *words[] = {scenario_name, NULL};
  for (int round = 0; round < 5; ++round) {
    MPI_Comm children;
    MPI_Request request;
    int flag = 0, codes[2];
    OK(DPM_Comm_ispawn(round == 0 ? "sleep" : self, round == 0 ? hour : words, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &children, codes, &request));
    const double end = MPI_Wtime() + 0.004 * round * round;
    while (!flag && MPI_Wtime() < end) MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    OK(MPI_Cancel(&request));
    const int cancelled = was_cancelled(&request);
    EXPECT((cancelled || round > 0) && cancelled == (children == MPI_COMM_NULL));
    EXPECT(codes[1] == (cancelled ? MPI_ERR_SPAWN : MPI_SUCCESS));
    if (!cancelled) OK(MPI_Comm_disconnect(&children));
    EXPECT(total(cancelled, MPI_COMM_WORLD) == cancelled * size_of(MPI_COMM_WORLD));
  }
}

/* Both roots cancel at about the time of the pairing. All ranks of both sides must see the same outcome. */
static void cancel_race(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm half = half_with_port(port), other;
  srand(rank_in(MPI_COMM_WORLD) + 1);
  for (int round = 0; round < 40; ++round) {
    MPI_Request request;
    int flag = 0;
    meet(port, half, &other, &request);
    const double end = MPI_Wtime() + rand() % 100 * 1e-6 * round;
    while (!flag && MPI_Wtime() < end) MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    OK(MPI_Cancel(&request));
    const int cancelled = was_cancelled(&request);
    EXPECT(cancelled == (other == MPI_COMM_NULL));
    if (!cancelled) OK(MPI_Comm_disconnect(&other));
    EXPECT(total(cancelled, MPI_COMM_WORLD) == cancelled * size_of(MPI_COMM_WORLD));
  }
}

static void expect_state(DPM_Job job, int rank, int expected_state, int expected_detail) {
  int state = -1, detail = -1;
  OK(DPM_Job_get_state(job, rank, &state, &detail));
  EXPECT(state == expected_state && detail == expected_detail);
}

static void job_exits(void) {
  if (is_child()) {
    const int rank = rank_in(parent);
    send_int(getpid(), 0, parent);
    MPI_Comm_disconnect(&parent);
    MPI_Finalize();
    exit(rank == 1 ? 5 : 0);
  }
  return_errors();
  MPI_Comm children = spawn_self(2, "", MPI_INFO_NULL, MPI_COMM_WORLD);
  DPM_Job job, none;
  int number = 0;
  OK(DPM_Comm_get_job(children, &job));
  OK(DPM_Comm_get_job(MPI_COMM_WORLD, &none));
  EXPECT(none == DPM_JOB_NULL && (job != DPM_JOB_NULL) == (rank_in(children) == 0));
  EXPECT_ERROR(DPM_Job_size(none, &number), MPI_ERR_ARG, "DPM_JOB_NULL");
  if (job == DPM_JOB_NULL) return (void)MPI_Comm_disconnect(&children);

  char name[DPM_MAX_JOB_NAME], host[MPI_MAX_PROCESSOR_NAME], here[MPI_MAX_PROCESSOR_NAME];
  EXPECT(DPM_Job_size(job, &number) == MPI_SUCCESS && number == 2);
  EXPECT(DPM_Job_get_name(job, name, &number) == MPI_SUCCESS && number > 0 && number == (int)strlen(name));
  gethostname(here, sizeof here);
  for (int rank = 0; rank < 2; ++rank) {
    EXPECT(DPM_Job_get_host(job, rank, host, &number) == MPI_SUCCESS && strcmp(host, here) == 0);
    EXPECT(DPM_Job_get_pid(job, rank, &number) == MPI_SUCCESS && number == receive_int(rank, children));
    expect_state(job, rank, DPM_STATE_RUNNING, 0);
  }
  EXPECT_ERROR(DPM_Job_get_pid(job, 2, &number), MPI_ERR_RANK, "rank 2");
  EXPECT_ERROR(DPM_Job_signal(job, -1), MPI_ERR_ARG, "signal");
  MPI_Request request;
  number = -1;
  OK(DPM_Job_iwait(job, &number, &request));
  OK(MPI_Cancel(&request));
  EXPECT(was_cancelled(&request) && number == -1);

  MPI_Comm_disconnect(&children);
  EXPECT(DPM_Job_wait(job, &number) == MPI_SUCCESS && number == 5);
  expect_state(job, 0, DPM_STATE_EXITED, 0);
  expect_state(job, 1, DPM_STATE_EXITED, 5);
  OK(DPM_Job_signal(job, SIGTERM));
  EXPECT(DPM_Job_free(&job) == MPI_SUCCESS && job == DPM_JOB_NULL);
}

static volatile sig_atomic_t was_signalled;
static void note_signal(int number) { was_signalled = number; }

static void job_signals(void) {
  if (is_child()) {
    signal(SIGUSR1, note_signal);
    send_int(0, 0, parent);
    while (!was_signalled) nap(1);
    send_int(was_signalled, 0, parent);
    for (;;) pause();
  }
  return_errors();
  MPI_Comm child = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_WORLD);
  DPM_Job job;
  MPI_Request request;
  int code = 0;
  OK(DPM_Comm_get_job(child, &job));
  OK(DPM_Job_iwait(job, &code, &request));
  receive_int(0, child);
  OK(DPM_Job_signal(job, SIGUSR1));
  EXPECT(receive_int(0, child) == SIGUSR1);
  OK(DPM_Job_signal(job, SIGTERM));
  EXPECT(!was_cancelled(&request) && code == 128 + SIGTERM);
  expect_state(job, 0, DPM_STATE_KILLED, SIGTERM);
  OK(DPM_Job_free(&job));
  OK(MPI_Comm_disconnect(&child));
}

/* One communicator of the first job and `jobs` more, of two ranks and one in turn. They are detached, since each is a
 * parent of the later ones. */
static MPI_Comm grow(int jobs) {
  return_errors();
  MPI_Comm all = is_child() ? merged(parent, 1) : MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  MPI_Info info = info_with("dpm_detach", "true");
  for (int job = is_child() ? atoi(role) + 1 : 1; job <= jobs; ++job) {
    char number[16];
    snprintf(number, sizeof number, "%d", job);
    all = merged(spawn_self(1 + job % 2, number, info, all), 0);
  }
  MPI_Info_free(&info);
  return all;
}

/* Nobody dies before all have left the last collective. */
static void await_everyone(MPI_Comm all) {
  char name[16];
  snprintf(name, sizeof name, "%d", rank_in(all));
  write_file(name, "here");
  for (int rank = 0; rank < size_of(all); ++rank) snprintf(name, sizeof name, "%d", rank), await_file(name);
}

static int failed_count(MPI_Comm comm) {
  MPI_Group failed;
  int count = -1;
  OK(DPM_Comm_get_failed(comm, &failed));
  MPI_Group_size(failed, &count);
  OK(MPI_Group_free(&failed));
  return count;
}

/* The ranks are: 0 of the first job, 1 and 2 of job 1, 3 of job 2, 4 and 5 of job 3. */
static void shrink(void) {
  MPI_Comm all = grow(3), same, rest;
  const int rank = rank_in(all);
  EXPECT(failed_count(all) == 0 && failed_count(MPI_COMM_WORLD) == 0);
  int comparison, ranks[2];
  OK(DPM_Comm_shrink(all, &same));
  EXPECT(MPI_Comm_compare(all, same, &comparison) == MPI_SUCCESS && comparison == MPI_CONGRUENT);
  OK(DPM_Comm_shrink(MPI_COMM_WORLD, &same));
  EXPECT(MPI_Comm_compare(MPI_COMM_WORLD, same, &comparison) == MPI_SUCCESS && comparison == MPI_CONGRUENT);
  await_everyone(all);
  if (rank == 2) raise(SIGKILL);
  if (rank == 1) pause();

  EXPECT(MPI_Barrier(all) != MPI_SUCCESS);
  OK(DPM_Comm_shrink(all, &rest));
  EXPECT(size_of(rest) == 4 && rank_in(rest) == (rank == 0 ? 0 : rank - 2) && total(rank, rest) == 12);
  while (failed_count(all) == 0) nap(1);
  MPI_Group failed, everyone;
  OK(DPM_Comm_get_failed(all, &failed));
  MPI_Comm_group(all, &everyone);
  OK(MPI_Group_translate_ranks(failed, 2, (int[]){0, 1}, everyone, ranks));
  EXPECT(failed_count(all) == 2 && ranks[0] == 1 && ranks[1] == 2 && failed_count(rest) == 0);
  OK(MPI_Comm_disconnect(&all));
  announce("survived");
}

static void shrink_inter(void) {
  if (has_role("doomed")) {
    receive_int(0, parent);
    raise(SIGKILL);
  }
  if (has_role("finishing")) return;
  return_errors();
  for (int doomed = 0; doomed < 2; ++doomed) {
    MPI_Comm child = spawn_self(1, doomed ? "doomed" : "finishing", MPI_INFO_NULL, MPI_COMM_WORLD), rest;
    MPI_Barrier(MPI_COMM_WORLD);
    if (doomed && rank_in(child) == 0) send_int(0, 0, child);
    OK(DPM_Comm_shrink(child, &rest));
    EXPECT(rest == MPI_COMM_NULL);
    while (failed_count(child) != doomed) nap(1);
  }
}

/* Jobs 1, 2 and 4 die at random moments, while all do nothing but shrink. The survivors print each result. */
static void shrink_under_fire(void) {
  MPI_Comm all = grow(4);
  const int job = atoi(role);
  srand(getpid());
  await_everyone(all);
  const int is_doomed = job != 0 && job != 3 && rank_in(MPI_COMM_WORLD) == size_of(MPI_COMM_WORLD) - 1;
  const int last_round = rand() % 30;
  char history[128] = "history";
  for (int round = 0, size = size_of(all); size > 3; ++round) {
    MPI_Comm rest;
    if (is_doomed && round == last_round) ualarm(1 + rand() % 500, 0);
    while (DPM_Comm_shrink(all, &rest) != MPI_SUCCESS) {
      EXPECT(job == 1);
      pause();
    }
    MPI_Comm_free(&all);
    all = rest;
    if (size_of(all) != size) sprintf(history + strlen(history), " %d:%d", round, size = size_of(all));
  }
  fputs(strcat(history, "\n"), stdout);
  EXPECT(total(job, all) == 6);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(ispawn),
                                SCENARIO(ispawn_errors),
                                SCENARIO(cancel),
                                SCENARIO(cancel_race),
                                SCENARIO(cancel_spawn),
                                SCENARIO(job_exits),
                                SCENARIO(job_signals),
                                SCENARIO(shrink_inter),
                                SCENARIO(shrink_under_fire),
                                SCENARIO(shrink),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
