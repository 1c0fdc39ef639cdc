/* What a process holds for its peers, how they are held back, and what happens when something runs short. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "scenario.h"

enum { large = 3 << 20 };
static unsigned char block[large];

static int number_given(int index) { return (int)strtol(arguments[index], NULL, 10); }

/* With all of this process's arguments. */
static MPI_Comm spawn_twin(int count) {
  MPI_Comm children;
  EXPECT(MPI_Comm_spawn(self, arguments - 1, count, placed(MPI_INFO_NULL), 0, MPI_COMM_SELF, &children,
                        MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  return children;
}

static MPI_Comm parent_or_twin(int count) { return is_child() ? parent : spawn_twin(count); }

/* Through the file "port". */
static MPI_Comm meet(int serves, MPI_Info info) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm other;
  if (serves) {
    MPI_Open_port(info, port);
    write_file("port", port);
  }
  read_file("port", port, sizeof port);
  (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
  if (serves) MPI_Close_port(port);
  return other;
}

static long status_kib(const char* key) {
  char line[256];
  long value = -1;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status) != NULL) {
    if (strncmp(line, key, strlen(key)) == 0) value = strtol(line + strlen(key) + 1, NULL, 10);
  }
  fclose(status);
  return value;
}

static int descriptors(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static int shared_mappings(void) {
  char line[512];
  int count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) count += strstr(line, "libdpm-shm") != NULL;
  fclose(maps);
  return count;
}

/* Short and long messages both ways, whole and strided, with every byte checked. */
static void talk_with(int rank, MPI_Comm comm) {
  static unsigned char incoming[large];
  const int sizes[] = {0, 8, 41, 5000, 16384, 16385, 70000, 1 << 20};
  for (int round = 0; round < 32; ++round) {
    const int size = sizes[round % 8], out_stride = 1 + (round / 8) % 2, in_stride = 1 + round / 16;
    MPI_Datatype types[2];
    for (int way = 0; way < 2; ++way) {
      MPI_Type_vector(size, 1, way ? in_stride : out_stride, MPI_BYTE, &types[way]);
      MPI_Type_commit(&types[way]);
    }
    for (int index = 0; index < size; ++index) block[index * out_stride] = index % 251 + round;
    EXPECT(MPI_Sendrecv(block, 1, types[0], rank, round, incoming, 1, types[1], rank, round, comm, MPI_STATUS_IGNORE) ==
           MPI_SUCCESS);
    for (int index = 0; index < size; ++index) EXPECT(incoming[index * in_stride] == (index % 251 + round) % 256);
    for (int way = 0; way < 2; ++way) MPI_Type_free(&types[way]);
  }
}

static void talk_and_part(MPI_Comm other) {
  for (int rank = 0; rank < remote_size_of(other); ++rank) talk_with(rank, other);
  EXPECT(MPI_Comm_disconnect(&other) == MPI_SUCCESS);
}

/* A transport starts beside the messages. The test makes the file "go" once it has seen that happen. */
static void talk_twice(MPI_Comm other) {
  for (int rank = 0; rank < remote_size_of(other); ++rank) talk_with(rank, other);
  await_file("go");
  talk_and_part(other);
}

static void talk(void) { talk_twice(parent_or_twin(1)); }

/* "server" may be followed by a key and its value, and by another. */
static void talk_at_port(void) {
  MPI_Info info;
  MPI_Info_create(&info);
  for (char** key = arguments + 1; *key != NULL; key += 2) MPI_Info_set(info, key[0], key[1]);
  talk_twice(meet(has_role("server"), info));
}

static void fixed_ports(void) {
  char first[MPI_MAX_PORT_NAME], second[MPI_MAX_PORT_NAME];
  return_errors();
  EXPECT_ERROR(MPI_Open_port(info_with("ip_port", "65536"), first), MPI_ERR_INFO_VALUE, "ip_port is \"65536\"");
  EXPECT_ERROR(MPI_Open_port(info_with("ip_address", "n1"), first), MPI_ERR_INFO_VALUE, "not an IP address");
  EXPECT_ERROR(MPI_Open_port(info_with("ip_address", "10.77.0.2"), first), MPI_ERR_INFO_VALUE, "of 10.77.0.2");
  for (int round = 0; round < 3; ++round) {
    EXPECT(MPI_Open_port(info_with("ip_port", "4567"), first) == MPI_SUCCESS && strstr(first, "/4567/") != NULL);
    EXPECT(MPI_Open_port(info_with("ip_port", " 4567 "), second) == MPI_SUCCESS && strcmp(first, second) != 0);
    EXPECT(MPI_Close_port(first) == MPI_SUCCESS && MPI_Close_port(second) == MPI_SUCCESS);
  }
}

/* The children run on after the disconnect. */
static void a_peer_costs_little_and_leaves_nothing(void) {
  if (is_child()) {
    talk_and_part(parent);
    await_file("done");
    return;
  }
  enum { peers = 6 };
  MPI_Comm children[peers];
  MPI_Comm first = spawn_twin(1);
  talk_with(0, first);
  const int usual = descriptors(), mapped = shared_mappings();
  const long touched = status_kib("RssShmem");
  for (int child = 0; child < peers; ++child) talk_with(0, children[child] = spawn_twin(1));
  printf("each peer takes %d descriptors\n", (descriptors() - usual + peers - 1) / peers);
  EXPECT(status_kib("RssShmem") - touched <= 256L * peers);
  for (int child = 0; child < peers; ++child) MPI_Comm_disconnect(&children[child]);
  while (descriptors() > usual || shared_mappings() > mapped) nap(5);
  MPI_Comm_disconnect(&first);
  write_file("done", "");
}

/* The arguments are the size, the count, and how the parent sends. */
static void flood(void) {
  const int size = number_given(0), count = number_given(1), blocks = strcmp(arguments[2], "blocking") == 0;
  MPI_Comm other = parent_or_twin(1);
  talk_with(0, other);
  const long before = status_kib("VmRSS");
  if (is_child()) nap(700);
  for (int index = 0; index < count; ++index) {
    MPI_Request request;
    MPI_Status status;
    if (is_child()) {
      MPI_Recv(block, size, MPI_BYTE, 0, MPI_ANY_TAG, other, &status);
      EXPECT(status.MPI_TAG == index % 30000);
    } else if (blocks) {
      MPI_Send(block, size, MPI_BYTE, 0, index % 30000, other);
    } else {
      MPI_Isend(block, size, MPI_BYTE, 0, index % 30000, other, &request);
      MPI_Request_free(&request);
    }
  }
  if (is_child() || blocks) printf("grew by %ld MiB\n", (status_kib("VmHWM") - before) >> 10);
  MPI_Barrier(other);
  MPI_Comm_disconnect(&other);
}

static void send_numbered(int size, int count, MPI_Comm comm) {
  for (int index = 0; index < count; ++index) {
    memcpy(block, &index, sizeof index);
    EXPECT(MPI_Send(block, size, MPI_BYTE, 0, 1, comm) == MPI_SUCCESS);
  }
}

static void receive_numbered(int size, int count, MPI_Comm comm) {
  for (int index = 0; index < count; ++index) {
    EXPECT(MPI_Recv(block, size, MPI_BYTE, 0, 1, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    EXPECT(memcmp(block, &index, sizeof index) == 0);
  }
}

/* These take the size and the count. */
static void both_send_first(void) {
  MPI_Comm other = parent_or_twin(1);
  send_numbered(number_given(0), number_given(1), other);
  receive_numbered(number_given(0), number_given(1), other);
  MPI_Comm_disconnect(&other);
}

static void later_tag_first(void) {
  MPI_Comm other = parent_or_twin(1);
  if (is_child()) {
    EXPECT(receive_int(0, other) == 7);
    receive_numbered(number_given(0), number_given(1), other);
  } else {
    send_numbered(number_given(0), number_given(1), other);
    send_int(7, 0, other);
  }
  MPI_Comm_disconnect(&other);
}

static void receiver_blocked_in_native_mpi(void) {
  MPI_Comm other = parent_or_twin(2);
  if (!is_child()) {
    send_numbered(number_given(0), number_given(1), other);
    send_int(7, 1, other);
  } else if (rank_in(other) == 1) {
    send_int(receive_int(0, other), 0, MPI_COMM_WORLD);
  } else {
    EXPECT(receive_int(1, MPI_COMM_WORLD) == 7);
    receive_numbered(number_given(0), number_given(1), other);
  }
  MPI_Comm_disconnect(&other);
}

/* The receiver makes no MPI call until the sender is through. */
static void buffered_sends_do_not_wait(void) {
  const int size = number_given(0), count = number_given(1);
  MPI_Comm other = parent_or_twin(1);
  if (is_child()) {
    await_file("sent");
    receive_numbered(size, count, other);
  } else {
    int room = count * (size + MPI_BSEND_OVERHEAD);
    void* buffer = malloc(room);
    MPI_Buffer_attach(buffer, room);
    for (int index = 0; index < count; ++index) {
      memcpy(block, &index, sizeof index);
      MPI_Bsend(block, size, MPI_BYTE, 0, 1, other);
    }
    write_file("sent", "");
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
  }
  MPI_Comm_disconnect(&other);
}

/* The sender is stopped, so only the receiver can be moving the bytes. */
static void single_copy(void) {
  MPI_Comm other = parent_or_twin(1);
  talk_with(0, other);
  if (is_child()) {
    MPI_Request request;
    memset(block, 9, large);
    MPI_Isend(block, large, MPI_BYTE, 0, 1, other, &request);
    send_int(getpid(), 0, other);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    const int sender = receive_int(0, other);
    kill(sender, SIGSTOP);
    MPI_Recv(block, large, MPI_BYTE, 0, 1, other, MPI_STATUS_IGNORE);
    kill(sender, SIGCONT);
    EXPECT(block[0] == 9 && block[large - 1] == 9);
  }
  MPI_Comm_disconnect(&other);
}

static int hoard[256];
static int hoarded;

static void leave_descriptors(int spare) {
  const struct rlimit few = {256, 256};
  EXPECT(setrlimit(RLIMIT_NOFILE, &few) == 0);
  while ((hoard[hoarded] = open("/dev/null", O_RDONLY)) >= 0) ++hoarded;
  while (spare-- > 0) close(hoard[--hoarded]);
}

static void give_descriptors_back(void) {
  while (hoarded > 0) close(hoard[--hoarded]);
}

/* The arguments are who is short, and how many it has to spare. */
static void few_descriptors(void) {
  MPI_Comm other = parent_or_twin(1);
  if (has_role(is_child() ? "child" : "parent")) leave_descriptors(number_given(1));
  MPI_Barrier(other);
  talk_with(0, other);
  give_descriptors_back();
  talk_and_part(other);
}

/* In a job of four, ranks 1 and 3 have no link yet. */
static void no_descriptor_for_a_link(void) {
  return_errors();
  MPI_Comm other = parent_or_twin(4);
  MPI_Comm merged;
  MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
  MPI_Intercomm_merge(other, is_child(), &merged);
  MPI_Comm_disconnect(&other);
  const int rank = rank_in(merged) - 1;
  int word = 0;
  if (rank == 3) {
    /* Links that the merge no longer needs would close, and make room. */
    nap(200);
    leave_descriptors(0);
    EXPECT_ERROR(MPI_Send(&word, 1, MPI_INT, 2, 0, merged), MPI_ERR_OTHER, "ulimit -n");
    EXPECT_ERROR(MPI_Recv(&word, 1, MPI_INT, 2, 0, merged, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "ulimit -n");
    give_descriptors_back();
    send_int(5, 2, merged);
  }
  if (rank == 1) {
    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, merged, MPI_STATUS_IGNORE);
    EXPECT(word == 5);
  }
  EXPECT(total(1, merged) == 5);
  MPI_Comm_disconnect(&merged);
}

/* The child has little memory left, and waits for the last of more messages than fit. */
static void little_memory(void) {
  enum { size = 8000, count = 10000 };
  MPI_Comm other = parent_or_twin(1);
  MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
  talk_with(0, other);
  struct rlimit usual;
  getrlimit(RLIMIT_DATA, &usual);
  const struct rlimit tight = {(status_kib("VmData") + 2048) << 10, usual.rlim_max};
  if (is_child()) EXPECT(setrlimit(RLIMIT_DATA, &tight) == 0);
  MPI_Barrier(other);
  if (is_child()) {
    int word = 0;
    EXPECT_ERROR(MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM, "ulimit -d");
    receive_numbered(size, count, other);
    EXPECT(receive_int(0, other) == 7);
    setrlimit(RLIMIT_DATA, &usual);
  } else {
    send_numbered(size, count, other);
    send_int(7, 0, other);
  }
  talk_and_part(other);
}

/* The last rank of four is killed, and its process manager then kills the rest. */
static void the_dead_rank_is_named(void) {
  return_errors();
  for (int round = 0; round < 5; ++round) {
    MPI_Comm other = parent_or_twin(4);
    int word = 0;
    for (int step = 0; step < 20; ++step) MPI_Barrier(other);
    if (is_child() && rank_in(other) == 3) {
      receive_int(0, other);
      raise(SIGKILL);
    }
    while (is_child()) pause();
    send_int(0, 3, other);
    EXPECT_ERROR(MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE), PEER_DIED, "rank 3 ");
    MPI_Comm_disconnect(&other);
  }
}

/* Both sides free the communicator, and the parent dies once their idle link would have closed. */
static void freeing_does_not_disconnect(void) {
  MPI_Comm other = parent_or_twin(1);
  MPI_Comm_free(&other);
  while (is_child()) pause();
  nap(300);
  raise(SIGKILL);
}

/* Hundreds of processes that looked for a file would leave no time for anything else. */
static void await_lock(const char* path) {
  const int file = open(path, O_RDONLY);
  EXPECT(flock(file, LOCK_SH) == 0 && close(file) == 0);
}

/* Each client is a job of its own, and they all call while the server is stopped. */
static void crowd(void) {
  const int clients = number_given(0);
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm other;
  if (is_child()) {
    MPI_Comm_disconnect(&parent);
    read_file("port", port, sizeof port);
    await_lock("call");
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    send_int(1, 0, other);
    MPI_Comm_disconnect(&other);
    return;
  }
  MPI_Open_port(MPI_INFO_NULL, port);
  write_file("port", port);
  for (int client = 0; client < clients; ++client) {
    other = spawn_twin(1);
    MPI_Comm_disconnect(&other);
  }
  const struct rlimit few = {number_given(1), number_given(1)};
  EXPECT(setrlimit(RLIMIT_NOFILE, &few) == 0);
  announce("ready");
  await_lock("call");
  int served = 0;
  while (served < clients) {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    served += receive_int(0, other);
    MPI_Comm_disconnect(&other);
  }
  printf("served %d\n", served);
}

/* Each job in turn spawns the next from the world so far. The argument is its final size. */
static void grown_world(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm other = parent;
  while (other != MPI_COMM_NULL || size_of(world) < number_given(0)) {
    const int joins = other != MPI_COMM_NULL;
    if (!joins) MPI_Comm_spawn(self, arguments - 1, 1, MPI_INFO_NULL, 0, world, &other, MPI_ERRCODES_IGNORE);
    if (world != MPI_COMM_WORLD) MPI_Comm_free(&world);
    MPI_Intercomm_merge(other, joins, &world);
    MPI_Comm_disconnect(&other);
  }
  const int size = size_of(world), rank = rank_in(world);
  for (int partner = 0; partner < size; ++partner) {
    if (partner != rank) talk_with(partner, world);
  }
  EXPECT(total(1, world) == size);
  const int linked = descriptors();
  MPI_Barrier(world);
  MPI_Comm_disconnect(&world);
  while (descriptors() > linked - (size - 1)) nap(5);
}

typedef struct {
  unsigned char munmap_code[16];
  void (*handlers[NSIG])(int);
  char** environment;
  int variables;
} ProcessState;

static void take_state(ProcessState* state) {
  memset(state, 0, sizeof *state);
  memcpy(state->munmap_code, dlsym(RTLD_DEFAULT, "munmap"), sizeof state->munmap_code);
  for (int number = 1; number < SIGSYS; ++number) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    state->handlers[number] = action.sa_handler;
  }
  state->environment = environ;
  while (environ[state->variables] != NULL) ++state->variables;
}

static void the_process_is_left_alone(void) {
  MPI_Comm other = parent_or_twin(1);
  ProcessState before, after;
  take_state(&before);
  MPI_Barrier(other);
  talk_with(0, other);
  take_state(&after);
  EXPECT(memcmp(before.munmap_code, after.munmap_code, sizeof before.munmap_code) == 0);
  EXPECT(memcmp(before.handlers, after.handlers, sizeof before.handlers) == 0);
  EXPECT(before.environment == after.environment && before.variables == after.variables);
  MPI_Comm_disconnect(&other);
}

static void publish_and_stay(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Publish_name("service", MPI_INFO_NULL, port);
  write_file("port", port);
  await_file("done");
}

static void look_up_and_call(void) {
  char port[MPI_MAX_PORT_NAME], published[MPI_MAX_PORT_NAME], text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Comm other;
  read_file("port", port, sizeof port);
  MPI_Lookup_name("service", MPI_INFO_NULL, published);
  EXPECT(strcmp(port, published) == 0);
  return_errors();
  MPI_Error_string(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), text, &length);
  announce(text);
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {SCENARIO(talk),
                                       SCENARIO(talk_at_port),
                                       SCENARIO(fixed_ports),
                                       SCENARIO(a_peer_costs_little_and_leaves_nothing),
                                       SCENARIO(flood),
                                       SCENARIO(both_send_first),
                                       SCENARIO(later_tag_first),
                                       SCENARIO(receiver_blocked_in_native_mpi),
                                       SCENARIO(buffered_sends_do_not_wait),
                                       SCENARIO(single_copy),
                                       SCENARIO(few_descriptors),
                                       SCENARIO(no_descriptor_for_a_link),
                                       SCENARIO(little_memory),
                                       SCENARIO(the_dead_rank_is_named),
                                       SCENARIO(freeing_does_not_disconnect),
                                       SCENARIO(crowd),
                                       SCENARIO(grown_world),
                                       SCENARIO(the_process_is_left_alone),
                                       SCENARIO(publish_and_stay),
                                       SCENARIO(look_up_and_call),
                                       {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
