/* Peers that die, ports that close, time that runs out, and resources that do. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "scenario.h"

enum { large = 8 << 20 };
static char block[large];

static void die_as(const char* way) {
  if (strcmp(way, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (strcmp(way, "exit") == 0) _exit(0);
  raise(SIGKILL);
}

static void expect_a_fresh_start(MPI_Comm from) {
  MPI_Comm child = spawn_self(1, "healthy", MPI_INFO_NULL, from);
  EXPECT(total(1, child) == 1 && MPI_Comm_disconnect(&child) == MPI_SUCCESS);
}

static int is_healthy_child(void) {
  if (!has_role("healthy")) return 0;
  total(1, parent);
  MPI_Comm_disconnect(&parent);
  return 1;
}

/* Child 1 of two dies in the given way, with operations of every kind pending on both parents. */
static void peer_dies(void) {
  if (is_healthy_child()) return;
  return_errors();
  MPI_Comm inter = is_child() ? parent : spawn_self(2, role, MPI_INFO_NULL, MPI_COMM_WORLD);
  MPI_Comm merged;
  MPI_Intercomm_merge(inter, is_child(), &merged);
  if (is_child()) {
    for (int from = 0; from < 2; ++from) MPI_Recv(block, large, MPI_CHAR, from, 0, inter, MPI_STATUS_IGNORE);
    for (int from = 0; from < 2; ++from) receive_int(from, inter);
    if (rank_in(inter) == 1) die_as(role);
    for (;;) pause();
  }
  for (int to = 0; to < 2; ++to) EXPECT(MPI_Send(block, large, MPI_CHAR, to, 0, inter) == MPI_SUCCESS);
  int words[4] = {0};
  MPI_Request requests[6];
  MPI_Irecv(&words[0], 1, MPI_INT, 0, 1, inter, &requests[0]);
  MPI_Irecv(&words[1], 1, MPI_INT, MPI_ANY_SOURCE, 1, merged, &requests[1]);
  MPI_Isend(block, large, MPI_CHAR, 1, 1, inter, &requests[2]);
  MPI_Issend(&words[2], 1, MPI_INT, 0, 1, inter, &requests[3]);
  MPI_Iallreduce(MPI_IN_PLACE, &words[3], 1, MPI_INT, MPI_SUM, merged, &requests[4]);
  MPI_Ibarrier(inter, &requests[5]);
  for (int to = 0; to < 2; ++to) send_int(0, to, inter);
  for (int index = 0; index < 6; ++index) {
    const int code = MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
    if (index == 1 && has_ulfm_classes()) {
      /* ULFM leaves a receive from any source pending. */
      EXPECT(code != MPI_SUCCESS && MPI_Cancel(&requests[index]) == MPI_SUCCESS);
      EXPECT(MPI_Wait(&requests[index], MPI_STATUS_IGNORE) == MPI_SUCCESS);
    } else {
      EXPECT_ERROR(code, PEER_DIED, "fail");
    }
  }

  MPI_Comm copy;
  EXPECT_ERROR(MPI_Send(words, 1, MPI_INT, 0, 0, inter), PEER_DIED, "has failed");
  EXPECT_ERROR(MPI_Probe(1, 0, inter, MPI_STATUS_IGNORE), PEER_DIED, "has failed");
  EXPECT_ERROR(MPI_Barrier(merged), PEER_DIED, "has failed");
  EXPECT_ERROR(MPI_Comm_dup(merged, &copy), PEER_DIED, "has failed");
  send_int(5, 1 - rank_in(merged), merged);
  EXPECT(receive_int(1 - rank_in(merged), merged) == 5);
  EXPECT(MPI_Comm_disconnect(&merged) == MPI_SUCCESS && MPI_Comm_disconnect(&inter) == MPI_SUCCESS);
  expect_a_fresh_start(MPI_COMM_WORLD);
}

/* What was sent whole is still received. What was only announced is an error, never wrong data. */
static void sender_dies(void) {
  if (is_healthy_child()) return;
  if (is_child()) {
    MPI_Request request;
    MPI_Isend(block, large, MPI_CHAR, 0, 1, parent, &request);
    send_int(42, 0, parent);
    receive_int(0, parent);
    die_as("kill");
  }
  return_errors();
  MPI_Comm child = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
  MPI_Probe(0, 0, child, MPI_STATUS_IGNORE);
  send_int(0, 0, child);
  EXPECT_ERROR(MPI_Probe(0, 2, child, MPI_STATUS_IGNORE), PEER_DIED, "has failed");
  EXPECT(receive_int(0, child) == 42);
  EXPECT_ERROR(MPI_Recv(block, large, MPI_CHAR, 0, 1, child, MPI_STATUS_IGNORE), PEER_DIED, "has failed");
  EXPECT(MPI_Comm_disconnect(&child) == MPI_SUCCESS);
  expect_a_fresh_start(MPI_COMM_SELF);
}

static void open_port_in_file(char* port) {
  if (rank_in(MPI_COMM_WORLD) != 0) return;
  MPI_Open_port(MPI_INFO_NULL, port);
  write_file("port", port);
}

/* Never accepts, and closes its port once the file "close" is there. */
static void idle_server(void) {
  char port[MPI_MAX_PORT_NAME];
  open_port_in_file(port);
  await_file("close");
  MPI_Close_port(port);
  await_file("finish");
}

/* Accepts one client once the file "accept" is there, and says who it was. */
static void server(void) {
  char port[MPI_MAX_PORT_NAME];
  open_port_in_file(port);
  await_file("accept");
  MPI_Comm client;
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
  printf("served %d\n", receive_int(0, client));
  MPI_Comm_disconnect(&client);
}

/* Its number, and then the value of the timeout key if there is to be one. */
static void client(void) {
  char port[MPI_MAX_PORT_NAME];
  read_file("port", port, sizeof port);
  return_errors();
  MPI_Comm inter;
  MPI_Info info = arguments[1] == NULL ? MPI_INFO_NULL : info_with("timeout", arguments[1]);
  const int code = MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &inter);
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    EXPECT(class_of(code) == MPI_ERR_PORT && inter == MPI_COMM_NULL);
    printf("refused: %s\n", text);
    return;
  }
  send_int((int)strtol(role, NULL, 10), 0, inter);
  MPI_Comm_disconnect(&inter);
}

static double processor_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void deadlines(void) {
  return_errors();
  char port[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Comm inter;
  MPI_Barrier(MPI_COMM_WORLD);
  const double began = MPI_Wtime();
  const double used = processor_seconds();
  EXPECT_ERROR(MPI_Comm_accept(port, info_with("timeout", "1"), 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT, "within 1 s");
  EXPECT_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT, "within 0.2 s");
  EXPECT_ERROR(MPI_Lookup_name("late", info_with("timeout", "0.3"), port), MPI_ERR_NAME, "late");
  EXPECT(MPI_Wtime() - began > 1.45);
  printf("share %f\n", (processor_seconds() - used) / (MPI_Wtime() - began));
}

/* The argument is the rank in the merged communicator that aborts. */
static void abort_merged(void) {
  MPI_Comm merged;
  MPI_Intercomm_merge(is_child() ? parent : spawn_self(2, role, MPI_INFO_NULL, MPI_COMM_WORLD), is_child(), &merged);
  MPI_Comm_set_errhandler(merged, MPI_ERRORS_RETURN);
  total(1, merged);
  if (rank_in(merged) == strtol(role, NULL, 10)) MPI_Abort(merged, 37);
  for (;;) pause();
}

/* Rank 1 cannot exit by itself, so its launcher kills it. */
static void abort_past_a_stopped_rank(void) {
  MPI_Comm merged;
  MPI_Intercomm_merge(is_child() ? parent : spawn_self(1, role, MPI_INFO_NULL, MPI_COMM_WORLD), is_child(), &merged);
  MPI_Comm_set_errhandler(merged, MPI_ERRORS_RETURN);
  if (rank_in(merged) == 1) send_int(getpid(), 2, merged);
  if (is_child()) {
    EXPECT(kill(receive_int(1, merged), SIGSTOP) == 0);
    MPI_Abort(merged, 37);
  }
  for (;;) pause();
}

/* The test stops the launcher, which then cannot end this rank. */
static void abort_unheard(void) {
  if (rank_in(MPI_COMM_WORLD) > 0) await_file("never");
  char pids[32];
  snprintf(pids, sizeof pids, "%d %d", (int)getppid(), (int)getpid());
  write_file("pids", pids);
  await_file("stopped");
  if (has_role("abort")) MPI_Abort(MPI_COMM_WORLD, 37);
  if (has_role("error")) MPI_Close_port("no port");
  write_file("ran_on", "yes");
}

static void publisher(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Publish_name("oracle", MPI_INFO_NULL, port);
  announce("published");
  if (has_role("lives")) await_file("finish");
  die_as("kill");
}

static void seeker(void) {
  return_errors();
  char port[MPI_MAX_PORT_NAME];
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  const int code = MPI_Lookup_name("oracle", MPI_INFO_NULL, port);
  MPI_Error_string(code, text, &length);
  printf("%s %s\n", code == MPI_SUCCESS ? "found" : "error", code == MPI_SUCCESS ? port : text);
}

static void heir(void) {
  return_errors();
  char port[MPI_MAX_PORT_NAME] = "untouched";
  EXPECT_ERROR(MPI_Lookup_name("oracle", MPI_INFO_NULL, port), MPI_ERR_NAME, "oracle");
  EXPECT(strcmp(port, "untouched") == 0);
  EXPECT(MPI_Publish_name("oracle", MPI_INFO_NULL, "new") == MPI_SUCCESS);
  EXPECT(MPI_Lookup_name("oracle", MPI_INFO_NULL, port) == MPI_SUCCESS && strcmp(port, "new") == 0);
}

/* Rank 1 has no descriptor left. */
static void out_of_descriptors(void) {
  if (is_healthy_child()) return;
  return_errors();
  total(1, MPI_COMM_WORLD);
  const struct rlimit limit = {256, 256};
  setrlimit(RLIMIT_NOFILE, &limit);
  for (int round = 0; round < 2; ++round) {
    int taken[256];
    int count = 0;
    while (rank_in(MPI_COMM_WORLD) == 1 && (taken[count] = open("/", O_RDONLY)) >= 0) ++count;
    MPI_Comm inter;
    const int code = MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    while (count > 0) close(taken[--count]);
    EXPECT_ERROR(code, MPI_ERR_SPAWN, "descriptors");
    expect_a_fresh_start(MPI_COMM_WORLD);
  }
}

/* The parent runs out, and the child hears of it. */
static void out_of_communicators(void) {
  enum { most = 70000 };
  static MPI_Comm taken[most];
  return_errors();
  MPI_Comm inter = is_child() ? parent : spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  int count = 0;
  while (!is_child() && count < most && MPI_Comm_dup(MPI_COMM_SELF, &taken[count]) == MPI_SUCCESS) ++count;
  MPI_Comm merged;
  EXPECT_ERROR(MPI_Intercomm_merge(inter, is_child(), &merged), MPI_ERR_OTHER, "out of communicators");
  while (count > 0) MPI_Comm_free(&taken[--count]);
  EXPECT(MPI_Intercomm_merge(inter, is_child(), &merged) == MPI_SUCCESS && total(1, merged) == 2);
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {
      SCENARIO(peer_dies),
      SCENARIO(sender_dies),
      SCENARIO(idle_server),
      SCENARIO(server),
      SCENARIO(client),
      SCENARIO(deadlines),
      SCENARIO(abort_merged),
      SCENARIO(abort_past_a_stopped_rank),
      SCENARIO(abort_unheard),
      SCENARIO(publisher),
      SCENARIO(heir),
      SCENARIO(seeker),
      SCENARIO(out_of_descriptors),
      SCENARIO(out_of_communicators),
      {NULL, NULL},
  };
  return run_scenario(argc, argv, scenarios);
}
