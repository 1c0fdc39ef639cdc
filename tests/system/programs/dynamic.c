/* The dynamic process calls when all goes well, and their answers to bad input. */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include "scenario.h"

static MPI_Comm merged_with(MPI_Comm inter, int high) {
  MPI_Comm merged;
  EXPECT(MPI_Intercomm_merge(inter, high, &merged) == MPI_SUCCESS);
  return merged;
}

/* Every rank of each side greets every rank of the other, and both count the merged group. */
static void converse(MPI_Comm inter, int is_second) {
  const int peers = remote_size_of(inter);
  for (int peer = 0; peer < peers; ++peer) send_int(100 * rank_in(inter) + peer, peer, inter);
  for (int peer = 0; peer < peers; ++peer) EXPECT(receive_int(peer, inter) == 100 * peer + rank_in(inter));
  MPI_Comm merged = merged_with(inter, is_second);
  const int size = size_of(inter) + peers;
  EXPECT(rank_in(merged) == rank_in(inter) + (is_second ? peers : 0));
  EXPECT(total(rank_in(merged), merged) == size * (size - 1) / 2);
  MPI_Comm_free(&merged);
}

static void converse_and_part(MPI_Comm inter, int is_second) {
  converse(inter, is_second);
  EXPECT(MPI_Comm_disconnect(&inter) == MPI_SUCCESS && inter == MPI_COMM_NULL);
}

static MPI_Errhandler handler_of(MPI_Comm comm) {
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(comm, &handler);
  return handler;
}

/* The last rank is the root, and the others give nothing. */
static void spawn(void) {
  if (is_child()) {
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Comm_get_name(parent, name, &length);
    EXPECT(strcmp(name, "MPI_COMM_PARENT") == 0 && handler_of(parent) == MPI_ERRORS_ARE_FATAL);
    converse_and_part(parent, 1);
    MPI_Comm_get_parent(&parent);
    EXPECT(parent == MPI_COMM_NULL);
    return;
  }
  return_errors();
  const int count = (int)strtol(role, NULL, 10);
  const int root = size_of(MPI_COMM_WORLD) - 1;
  const int leads = rank_in(MPI_COMM_WORLD) == root;
  char* words[] = {scenario_name, NULL};
  int codes[256];
  memset(codes, -1, sizeof codes);
  MPI_Comm children;
  EXPECT(MPI_Comm_spawn(leads ? self : NULL, leads ? words : NULL, leads ? count : -1, placed(MPI_INFO_NULL), root,
                        MPI_COMM_WORLD, &children, codes) == MPI_SUCCESS);
  for (int child = 0; child <= count; ++child) EXPECT(codes[child] == (child < count ? MPI_SUCCESS : -1));
  EXPECT(remote_size_of(children) == count && handler_of(children) == MPI_ERRORS_RETURN);
  converse_and_part(children, 0);
}

static void spawn_multiple(void) {
  if (is_child()) {
    int* program = NULL;
    int is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &is_set);
    const int is_first = rank_in(MPI_COMM_WORLD) < 2;
    const char* colour = getenv("COLOUR");
    EXPECT(is_set && *program == !is_first && size_of(MPI_COMM_WORLD) == 3);
    EXPECT(has_role(is_first ? "a b; $HOME" : "") && colour != NULL && strcmp(colour, is_first ? "red" : "blue") == 0);
    converse_and_part(parent, 1);
    return;
  }
  char* commands[] = {self, self};
  char* first[] = {scenario_name, "a b; $HOME", NULL};
  char* second[] = {scenario_name, NULL};
  char** words[] = {first, second};
  const int counts[] = {2, 1};
  MPI_Info infos[] = {placed(info_with("env", "COLOUR=red")), placed(info_with("env", "COLOUR=blue"))};
  MPI_Comm children;
  MPI_Comm_spawn_multiple(2, commands, words, counts, infos, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  converse_and_part(children, 0);
}

/* Each generation joins the world so far, which is the parent of the next. Nobody disconnects. */
static void grow(void) {
  MPI_Comm all = is_child() ? merged_with(parent, 1) : MPI_COMM_WORLD;
  while (size_of(all) < 6) {
    char* words[] = {scenario_name, NULL};
    MPI_Comm children;
    MPI_Comm_spawn(self, words, 2, placed(MPI_INFO_NULL), size_of(all) - 1, all, &children, MPI_ERRCODES_IGNORE);
    all = merged_with(children, 0);
  }
  EXPECT(total(1, all) == size_of(all) && total(rank_in(all), all) == size_of(all) * (size_of(all) - 1) / 2);
}

static void* spawn_one_worker(void* comm) {
  converse_and_part(spawn_self(1, "worker", MPI_INFO_NULL, *(MPI_Comm*)comm), 0);
  return NULL;
}

static void threads_spawn(void) {
  if (is_child()) {
    converse_and_part(parent, 1);
    return;
  }
  pthread_t threads[3];
  MPI_Comm own = MPI_COMM_SELF;
  for (int index = 0; index < 3; ++index) pthread_create(&threads[index], NULL, spawn_one_worker, &own);
  for (int index = 0; index < 3; ++index) pthread_join(threads[index], NULL);
}

typedef struct {
  MPI_Comm shared;
  MPI_Comm own;
  int number;
} Lane;

/* Point-to-point calls on one communicator for all threads, and collectives and constructors on its own. */
static void* chatter(void* argument) {
  const Lane* lane = argument;
  enum { longest = 6000 };
  int out[longest];
  int in[longest];
  for (int round = 0; round < 120; ++round) {
    const int count = round % 3 == 0 ? longest : 1;
    out[count - 1] = round + lane->number;
    MPI_Request request;
    MPI_Message message;
    (round % 2 ? MPI_Issend : MPI_Isend)(out, count, MPI_INT, 0, lane->number, lane->shared, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, lane->number, lane->shared, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, longest, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(in[count - 1] == round + lane->number);
    if (round % 8 == 0) converse(lane->own, is_child());
  }
  return NULL;
}

static void threads_talk(void) {
  MPI_Comm inter = is_child() ? parent : spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
  Lane lanes[4];
  pthread_t threads[4];
  for (int index = 0; index < 4; ++index) {
    lanes[index] = (Lane){inter, MPI_COMM_NULL, index};
    MPI_Comm_dup(inter, &lanes[index].own);
    pthread_create(&threads[index], NULL, chatter, &lanes[index]);
  }
  for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
  MPI_Comm_disconnect(&inter);
}

static void two_launches(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  const int root = size_of(MPI_COMM_WORLD) / 2;
  const int leads = rank_in(MPI_COMM_WORLD) == root;
  const int serves = has_role("server");
  if (leads && serves) {
    MPI_Open_port(MPI_INFO_NULL, port);
    EXPECT(strlen(port) < 256 && strpbrk(port, " \t\n\"'$&;|<>()*?[]{}\\`!#~") == NULL);
    MPI_Publish_name("ocean/../model", MPI_INFO_NULL, port);
  }
  if (leads && !serves) MPI_Lookup_name("ocean/../model", info_with("timeout", "50"), port);
  MPI_Comm inter;
  (serves ? MPI_Comm_accept : MPI_Comm_connect)(leads ? port : NULL, MPI_INFO_NULL, root, MPI_COMM_WORLD, &inter);
  if (leads && serves) {
    MPI_Unpublish_name("ocean/../model", MPI_INFO_NULL, port);
    MPI_Close_port(port);
  }
  converse_and_part(inter, !serves);
}

/* Rank 0 begins to accept only once the others are about to connect. */
static void crowd(void) {
  char port[MPI_MAX_PORT_NAME];
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 0) nap(100);
  int seen = 1;
  for (int turn = 0; turn < (rank == 0 ? size - 1 : 1); ++turn) {
    MPI_Comm inter;
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    send_int(rank, 0, inter);
    seen |= 1 << receive_int(0, inter);
    MPI_Comm_disconnect(&inter);
  }
  EXPECT(rank != 0 || seen == (1 << size) - 1);
}

/* The test gives each end a socket as its standard input. */
static void join(void) {
  MPI_Comm inter;
  EXPECT(MPI_Comm_join(STDIN_FILENO, &inter) == MPI_SUCCESS);
  char letter = 0;
  EXPECT(write(STDIN_FILENO, role, 1) == 1 && read(STDIN_FILENO, &letter, 1) == 1 && letter == ('a' ^ 'b' ^ *role));
  close(STDIN_FILENO);
  converse_and_part(inter, has_role("b"));
}

static void intercomm_create(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm bridge = parent;
  if (!is_child() && rank == 1) bridge = spawn_self(2, "", MPI_INFO_NULL, MPI_COMM_SELF);
  MPI_Comm inter;
  /* Only the leaders' bridge spans. */
  EXPECT(MPI_Intercomm_create(MPI_COMM_WORLD, 1, rank == 1 ? bridge : MPI_COMM_NULL, !is_child(), 7, &inter) == 0);
  converse(inter, is_child());

  /* One local group spans. The other, which is parent 0 alone, and the bridge are the native MPI's. */
  MPI_Comm all = merged_with(inter, is_child());
  MPI_Comm rest;
  const int is_alone = rank_in(all) == 0;
  MPI_Comm_split(all, is_alone ? MPI_UNDEFINED : 0, 0, &rest);
  MPI_Intercomm_create(is_alone ? MPI_COMM_SELF : rest, 0, MPI_COMM_WORLD, is_alone, 8, &inter);
  converse_and_part(inter, !is_alone);

  /* Nothing spans. */
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 9, &inter);
  converse(inter, rank);

  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  EXPECT_ERROR(MPI_Intercomm_create(all, 4, all, 0, 0, &inter), MPI_ERR_RANK, "local leader 4");
  EXPECT_ERROR(MPI_Intercomm_create(all, 0, all, 9, 0, &inter), MPI_ERR_RANK, "rank 9");
}

static void from_groups(void) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  MPI_Comm inter = is_child() ? parent : spawn_self(2, "", MPI_INFO_NULL, MPI_COMM_WORLD);
  MPI_Group local;
  MPI_Group remote;
  MPI_Group both;
  MPI_Comm_group(MPI_COMM_WORLD, &local);
  MPI_Comm_remote_group(inter, &remote);
  MPI_Group_union(is_child() ? local : remote, is_child() ? remote : local, &both);
  for (int round = 0; round < 2; ++round) {
    MPI_Comm made;
    EXPECT(MPI_Comm_create_from_group(both, "same", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made) == MPI_SUCCESS);
    EXPECT(rank_in(made) == rank_in(inter) + (is_child() ? 0 : 2) && total(1, made) == 4);
    EXPECT(handler_of(made) == MPI_ERRORS_RETURN);
    MPI_Intercomm_create_from_groups(local, 1, rank_in(inter) == 1 ? remote : MPI_GROUP_NULL, 1, "same", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &made);
    converse_and_part(made, is_child());
  }
#else
  announce("no such calls");
#endif
}

/* A launcher may leave it a zombie, which has no program any more. */
static void await_exit(const char* pid) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%s/exe", pid);
  while (access(path, F_OK) == 0) nap(2);
}

/* A send completes, and its sender exits, while the receiver is outside MPI. */
static void progress(void) {
  enum { size = 1 << 20 };
  static char block[size];
  if (is_child()) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    memset(block, 'x', size);
    receive_int(0, parent);
    MPI_Send(block, size, MPI_CHAR, 0, 1, parent);
    write_file("sent", pid);
    MPI_Request request;
    MPI_Isend(block, size, MPI_CHAR, 0, 2, parent, &request);
    MPI_Request_free(&request);
    return;
  }
  MPI_Comm child = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
  MPI_Request request;
  MPI_Irecv(block, size, MPI_CHAR, 0, 1, child, &request);
  send_int(0, 0, child);
  char pid[16];
  read_file("sent", pid, sizeof pid);
  await_exit(pid);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(block[size - 1] == 'x');
  memset(block, 0, size);
  MPI_Recv(block, size, MPI_CHAR, 0, 2, child, MPI_STATUS_IGNORE);
  EXPECT(block[0] == 'x' && block[size - 1] == 'x');
  EXPECT(MPI_Comm_disconnect(&child) == MPI_SUCCESS);
}

/* A strided send of the native MPI's needs its sender's help, and that is waiting on a spanning communicator. */
static void host_progress(void) {
  enum { count = 1 << 17 };
  static int values[2 * count];
  MPI_Comm all = merged_with(is_child() ? parent : spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_WORLD), is_child());
  if (rank_in(all) == 0) {
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Type_vector(count, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    values[2 * count - 2] = 9;
    MPI_Issend(values, 1, strided, 1, 0, MPI_COMM_WORLD, &request);
    EXPECT(receive_int(1, all) == 9);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else if (rank_in(all) == 1) {
    MPI_Recv(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    send_int(values[count - 1], 0, all);
  }
}

static void outlive(void) {
  char pid[16];
  if (!is_child()) {
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    spawn_self((int)strtol(role, NULL, 10), pid, MPI_INFO_NULL, MPI_COMM_SELF);
    return;
  }
  MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  EXPECT_ERROR(MPI_Recv(pid, 1, MPI_CHAR, 0, 0, parent, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "inalize");
  await_exit(role);
  MPI_Barrier(MPI_COMM_WORLD);
  announce("the child is still here");
}

/* Rank 0 of the children exits with the status in the role, and rank 1 works on well after that. */
static void work_after_finalize(void) {
  MPI_Comm other = is_child() ? parent : spawn_self(2, role, MPI_INFO_NULL, MPI_COMM_WORLD);
  const int rank = is_child() ? rank_in(other) : -1;
  MPI_Comm_disconnect(&other);
  MPI_Finalize();
  char text[48];
  if (rank == 0) {
    snprintf(text, sizeof text, "%d", (int)getpid());
    write_file("first", text);
    exit(atoi(role));
  }
  if (rank == 1) {
    read_file("first", text, sizeof text);
    await_exit(text);
    nap(500);
    gethostname(text, sizeof text);
    printf("results from %s\n", text);
  }
  exit(0);
}

/* The argument is a command that starts two children when it is given their command line. */
static void wrapped(void) {
  MPI_Comm other = parent;
  if (!is_child()) {
    char* words[] = {self, scenario_name, NULL};
    MPI_Comm_spawn(role, words, 2, placed(MPI_INFO_NULL), 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
  }
  converse_and_part(other, is_child());
  if (!is_child()) return;
  MPI_Finalize();
  nap(300);
  announce("the child is done");
  exit(0);
}

/* The children poll a parent that has finalized, each in another way. */
static void polling(void) {
  if (!is_child()) {
    spawn_self(3, "", MPI_INFO_NULL, MPI_COMM_SELF);
    return;
  }
  MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  const int way = rank_in(parent);
  int code = MPI_SUCCESS;
  int flag = 0;
  MPI_Request request;
  MPI_Message message;
  EXPECT_ERROR(MPI_Probe(0, 0, parent, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "inalize");
  if (way == 2) MPI_Irecv(NULL, 0, MPI_INT, 0, 0, parent, &request);
  int polls = 0;
  for (; code == MPI_SUCCESS; ++polls) {
    EXPECT(!flag);
    nap(10);
    code = way == 0   ? MPI_Iprobe(0, 0, parent, &flag, MPI_STATUS_IGNORE)
           : way == 1 ? MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, parent, &flag, &message, MPI_STATUS_IGNORE)
                      : MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  }
  EXPECT_ERROR(code, MPI_ERR_OTHER, "inalize");
  EXPECT(polls > 1);
  announce("the child has given up");
}

static void expect_nobody(MPI_Comm inter) {
  int flag = 0;
  MPI_Comm other;
  EXPECT(MPI_Comm_test_inter(inter, &flag) == MPI_SUCCESS && flag && remote_size_of(inter) == 0);
  EXPECT(rank_in(inter) == rank_in(MPI_COMM_WORLD) && size_of(inter) == size_of(MPI_COMM_WORLD));
  EXPECT(MPI_Barrier(inter) == MPI_SUCCESS);
  EXPECT(MPI_Bcast(&flag, 1, MPI_INT, rank_in(inter) == 0 ? MPI_ROOT : MPI_PROC_NULL, inter) == MPI_SUCCESS);
  EXPECT_ERROR(MPI_Send(&flag, 1, MPI_INT, 0, 0, inter), MPI_ERR_RANK, "remote group of 0");
  EXPECT(MPI_Comm_split(inter, 0, 0, &other) == MPI_SUCCESS && other == MPI_COMM_NULL);
  EXPECT(MPI_Comm_dup(inter, &other) == MPI_SUCCESS && remote_size_of(other) == 0);
  MPI_Comm merged = merged_with(other, 1);
  EXPECT(rank_in(merged) == rank_in(inter) && total(1, merged) == size_of(inter));
  EXPECT(MPI_Comm_disconnect(&inter) == MPI_SUCCESS && MPI_Comm_free(&other) == MPI_SUCCESS);
}

static void spawn_nobody(void) {
  if (is_child()) return converse_and_part(parent, 1);
  return_errors();
  expect_nobody(spawn_self(0, "", MPI_INFO_NULL, MPI_COMM_WORLD));

  MPI_Info no_room = info_with("soft", "0:2");
  MPI_Info_set(no_room, "host", "localhost:0");
  int codes[2] = {0, 0};
  MPI_Comm inter;
  const int last = size_of(MPI_COMM_WORLD) - 1;
  EXPECT(MPI_Comm_spawn(self, NULL, 2, no_room, last, MPI_COMM_WORLD, &inter, codes) == MPI_SUCCESS);
  EXPECT(class_of(codes[0]) == MPI_ERR_SPAWN && class_of(codes[1]) == MPI_ERR_SPAWN);
  expect_nobody(inter);

  char* words[] = {scenario_name, NULL};
  EXPECT(MPI_Comm_spawn_multiple(2, (char*[]){self, self}, (char**[]){words, words}, (int[]){0, 2},
                                 (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD, &inter,
                                 codes) == MPI_SUCCESS);
  EXPECT(remote_size_of(inter) == 2 && codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS);
  converse_and_part(inter, 0);
  for (const int* root = (int[]){MPI_ROOT, MPI_PROC_NULL, last + 1, 0}; *root != 0; ++root)
    EXPECT_ERROR(MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, *root, MPI_COMM_WORLD, &inter, codes), MPI_ERR_ROOT, "");
}

static int has_value(MPI_Info info, const char* key, const char* expected) {
  char value[64] = "";
  int is_set = 0;
  MPI_Info_get(info, key, sizeof value - 1, value, &is_set);
  return strcmp(value, expected) == 0;
}

/* Every call gets keys that mean nothing to it, and a wish for device memory. Errors are fatal. */
static void strange_keys(void) {
  MPI_Info info = info_with("no such key", "\t;$");
  MPI_Info_set(info, "dpm_unheard_of", "1");
  MPI_Info_set(info, "mpi_memory_alloc_kinds", "mpi,system,cuda:device");
  MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", "cuda:device");
  MPI_Comm inter = is_child() ? parent : spawn_self(1, "", info, MPI_COMM_SELF);
  char port[MPI_MAX_PORT_NAME];
  if (!is_child()) MPI_Open_port(info, port);
  if (!is_child()) MPI_Publish_name("strange", info, port);
  MPI_Barrier(inter);
  MPI_Lookup_name("strange", info, port);
  MPI_Comm made[3];
  (is_child() ? MPI_Comm_connect : MPI_Comm_accept)(port, info, 0, MPI_COMM_SELF, &made[0]);
  if (!is_child()) MPI_Unpublish_name("strange", info, port);
  MPI_Comm_set_info(made[0], info);
  MPI_Comm_dup_with_info(inter, info, &made[1]);
  MPI_Comm_split_type(merged_with(inter, 0), MPI_COMM_TYPE_SHARED, 0, info, &made[2]);
  for (int index = 0; index < 3; ++index) {
    MPI_Comm_get_info(made[index], &info);
    EXPECT(has_value(info, "mpi_memory_alloc_kinds", "mpi,system"));
    EXPECT(has_value(info, "mpi_assert_memory_alloc_kinds", ""));
  }
}

static int size_of_part(MPI_Comm comm, int kind, MPI_Info info) {
  MPI_Comm part;
  EXPECT(MPI_Comm_split_type(comm, kind, 0, info, &part) == MPI_SUCCESS);
  return part == MPI_COMM_NULL ? 0 : size_of(part);
}

/* Of four ranks, 0 and 2 are bound to the first argument's processor, 1 to the second's, and 3 to both. */
static void hardware(void) {
  MPI_Comm inter = parent;
  if (!is_child()) {
    MPI_Comm_spawn(self, (char*[]){scenario_name, arguments[0], arguments[1], NULL}, 3, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                   &inter, MPI_ERRCODES_IGNORE);
  }
  MPI_Comm all = merged_with(inter, is_child());
  const int rank = rank_in(all);
  cpu_set_t processors;
  CPU_ZERO(&processors);
  CPU_SET(atoi(arguments[rank % 2]), &processors);
  if (rank == 3) CPU_SET(atoi(arguments[0]), &processors);
  EXPECT(sched_setaffinity(0, sizeof processors, &processors) == 0);
  const int sharers = (int[]){2, 1, 2, 0}[rank];
#ifdef OPEN_MPI
  EXPECT(size_of_part(all, OMPI_COMM_TYPE_HWTHREAD, MPI_INFO_NULL) == (rank == 3 ? 1 : sharers));
  EXPECT(size_of_part(all, OMPI_COMM_TYPE_CLUSTER, MPI_INFO_NULL) == 4);
#endif
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  const char* key = "mpi_hw_resource_type";
  EXPECT(size_of_part(all, MPI_COMM_TYPE_HW_GUIDED, info_with(key, "hwloc://PU")) == sharers);
  EXPECT(size_of_part(all, MPI_COMM_TYPE_HW_GUIDED, info_with(key, "mpi_shared_memory")) == 4);
  EXPECT(size_of_part(all, MPI_COMM_TYPE_HW_GUIDED, info_with(key, "abacus")) == 0);
  EXPECT(size_of_part(all, MPI_COMM_TYPE_HW_GUIDED, MPI_INFO_NULL) == 0);
  MPI_Info found = info_with(key, "unset");
  EXPECT(size_of_part(all, MPI_COMM_TYPE_HW_UNGUIDED, found) == sharers);
  EXPECT(has_value(found, key, "unset") == (rank == 3));
  EXPECT(size_of_part(all, rank == 0 ? MPI_UNDEFINED : MPI_COMM_TYPE_HW_UNGUIDED, MPI_INFO_NULL) == (rank ? 3 : 0));
#endif
}

static int handler_calls;
static void count_call(MPI_Comm* comm, int* code, ...) { handler_calls += *comm != MPI_COMM_NULL && *code != 0; }

static void bad_input(void) {
  if (is_child()) {
    converse_and_part(parent, 1);
    return;
  }
  MPI_Comm comm;
  MPI_Errhandler handler;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_errhandler(count_call, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Comm inter;
  int codes[2] = {0, 0};
  EXPECT_ERROR(MPI_Comm_spawn("./absent", NULL, 2, MPI_INFO_NULL, 0, comm, &inter, codes), MPI_ERR_SPAWN, "absent");
  EXPECT(inter == MPI_COMM_NULL && class_of(codes[0]) == MPI_ERR_SPAWN && class_of(codes[1]) == MPI_ERR_SPAWN);
  EXPECT_ERROR(MPI_Comm_spawn("/etc/passwd", NULL, 2, MPI_INFO_NULL, 0, comm, &inter, codes), MPI_ERR_SPAWN, "passwd");
  EXPECT_ERROR(MPI_Comm_spawn(self, NULL, 1, info_with("wdir", "nowhere"), 0, comm, &inter, codes), MPI_ERR_SPAWN,
               "nowhere");
  EXPECT_ERROR(MPI_Comm_spawn(self, NULL, -1, MPI_INFO_NULL, 0, comm, &inter, codes), MPI_ERR_ARG, "maxprocs");
  EXPECT_ERROR(MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, 99, comm, &inter, codes), MPI_ERR_ROOT, "root 99");
  EXPECT_ERROR(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, comm, &inter), MPI_ERR_PORT, "not a port name");
  EXPECT_ERROR(MPI_Comm_accept("dpm1/0", MPI_INFO_NULL, 0, comm, &inter), MPI_ERR_PORT, "cut short");
  EXPECT_ERROR(MPI_Comm_connect("dpm9/0", MPI_INFO_NULL, 0, comm, &inter), MPI_ERR_PORT, "format 9");
  char port[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  EXPECT_ERROR(MPI_Comm_accept(port, info_with("timeout", "soon"), 0, comm, &inter), MPI_ERR_INFO_VALUE, "timeout");
  MPI_Close_port(port);
  EXPECT_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, comm, &inter), MPI_ERR_PORT, "closed");
  EXPECT(handler_calls == 10);

  return_errors();
  EXPECT_ERROR(MPI_Close_port(port), MPI_ERR_PORT, "no such port");
  EXPECT_ERROR(MPI_Lookup_name("nobody", MPI_INFO_NULL, port), MPI_ERR_NAME, "nobody");
  EXPECT_ERROR(MPI_Unpublish_name("nobody", MPI_INFO_NULL, port), MPI_ERR_SERVICE, "nobody");
  EXPECT_ERROR(MPI_Comm_join(-1, &inter), MPI_ERR_ARG, "socket");
  converse_and_part(spawn_self(1, "", MPI_INFO_NULL, comm), 0);
}

static void fatal(void) {
  MPI_Comm inter;
  MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
  announce("FAIL: it returned");
}

static int entries_in(const char* path) {
  DIR* folder = opendir(path);
  int count = 0;
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

/* The test compares these with and without libdpm. */
static void footprint(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  printf("threads %d, descriptors %d\n", entries_in("/proc/self/task"), entries_in("/proc/self/fd"));
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {
      SCENARIO(spawn),
      SCENARIO(spawn_multiple),
      SCENARIO(grow),
      SCENARIO(threads_spawn),
      SCENARIO(threads_talk),
      SCENARIO(two_launches),
      SCENARIO(crowd),
      SCENARIO(join),
      SCENARIO(progress),
      SCENARIO(intercomm_create),
      SCENARIO(from_groups),
      SCENARIO(outlive),
      SCENARIO(polling),
      SCENARIO(spawn_nobody),
      SCENARIO(strange_keys),
      SCENARIO(hardware),
      SCENARIO(work_after_finalize),
      SCENARIO(wrapped),
      SCENARIO(host_progress),
      SCENARIO(bad_input),
      SCENARIO(fatal),
      SCENARIO(footprint),
      {NULL, NULL},
  };
  return run_scenario(argc, argv, scenarios);
}
