/* Peers on a network transport, which are killed. */
#include <signal.h>
#include <sys/mman.h>

#include "scenario.h"

/* Several of libfabric's reads each. */
enum { words = 5 << 20 };

/* Enough to start a faster transport. */
static void chat(MPI_Comm other) {
  for (int round = 0; round < 16; ++round) {
    send_int(round, 0, other);
    EXPECT(receive_int(0, other) == round);
  }
}

/* The buffers are unmapped afterwards, so a transport that went on using them would crash. */
static int swap_long_messages(MPI_Comm other) {
  const size_t size = 2 * sizeof(int) * words;
  int* const out = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int* const in = out + words;
  for (int index = 0; index < words; ++index) out[index] = index;
  MPI_Request requests[2];
  int code = MPI_Irecv(in, words, MPI_INT, 0, 1, other, &requests[0]);
  if (code != MPI_SUCCESS) requests[0] = MPI_REQUEST_NULL;
  if (MPI_Isend(out, words, MPI_INT, 0, 1, other, &requests[1]) != MPI_SUCCESS) requests[1] = MPI_REQUEST_NULL;
  for (int is_over = 0; has_role("victim") && !is_over; MPI_Testall(2, requests, &is_over, MPI_STATUSES_IGNORE)) {
    if (access("die", F_OK) == 0) raise(SIGKILL);
  }
  for (int way = 0; way < 2; ++way) {
    const int outcome = MPI_Wait(&requests[way], MPI_STATUS_IGNORE);
    if (outcome != MPI_SUCCESS) code = outcome;
  }
  EXPECT(code != MPI_SUCCESS || memcmp(in, out, size / 2) == 0);
  munmap(out, size);
  return code;
}

static void talk_and_part(MPI_Comm other) {
  await_file("end");
  chat(other);
  EXPECT(swap_long_messages(other) == MPI_SUCCESS);
  MPI_Comm_disconnect(&other);
}

static int stream(MPI_Comm other) {
  await_file("go");
  int code = swap_long_messages(other);
  announce("streaming");
  while (code == MPI_SUCCESS) code = swap_long_messages(other);
  return code;
}

static MPI_Comm start_child(const char* child_role) {
  MPI_Comm child = spawn_self(1, child_role, MPI_INFO_NULL, MPI_COMM_SELF);
  chat(child);
  return child;
}

/* The test makes a file for each step. */
static void killed_in_a_transfer(void) {
  if (is_child()) {
    chat(parent);
    has_role("victim") ? (void)stream(parent) : talk_and_part(parent);
    return;
  }
  return_errors();
  MPI_Comm bystander = start_child("bystander"), victim = start_child("victim");
  EXPECT(class_of(stream(victim)) == PEER_DIED);
  MPI_Comm_disconnect(&victim);
  MPI_Comm newcomer = start_child("newcomer");
  talk_and_part(bystander);
  talk_and_part(newcomer);
}

/* The soak's kills are over before libfabric has loaded. These are spread over the 40 ms after that. */
static void killed_at_each_step(void) {
  static char out[1 << 20], in[sizeof out];
  const int sizes[] = {8, 5000, 16000, 100000, sizeof out};
  return_errors();
  for (int step = 0; step < (is_child() ? 1 : (int)strtol(role, NULL, 10)); ++step) {
    MPI_Comm other = is_child() ? parent : spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    if (is_child()) {
      const int microseconds = receive_int(0, other);
      for (int sent = 0; sent < 8; ++sent) send_int(0, 0, other); /* which makes the offer, and so loads libfabric */
      ualarm(microseconds, 0);
    } else {
      const int moment = step * 73 % 200;
      send_int(1 + moment * moment, 0, other);
    }
    int code = MPI_SUCCESS;
    for (int round = 0; code == MPI_SUCCESS; round = (round + 1) % 5) {
      code = MPI_Sendrecv(out, sizes[round], MPI_CHAR, 0, 1, in, sizeof in, MPI_CHAR, 0, 1, other, MPI_STATUS_IGNORE);
    }
    EXPECT(class_of(code) == PEER_DIED);
    MPI_Comm_disconnect(&other);
  }
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      (Scenario[]){SCENARIO(killed_in_a_transfer), SCENARIO(killed_at_each_step), {NULL, NULL}});
}
