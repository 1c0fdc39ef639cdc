/* The habits of real programs that use dynamic processes, each named after one that has them. */
#include <sys/stat.h>

#include "scenario.h"

#define OK(call) EXPECT((call) == MPI_SUCCESS)

static MPI_Comm other_side(int count) {
  return is_child() ? parent : spawn_self(count, "", MPI_INFO_NULL, MPI_COMM_WORLD);
}

/* A communicator for each pair of ranks, whose port is closed while it lives on. Then a large send must arrive
 * although its sender is blocked in the native MPI. The world's even ranks accept, and its odd ones connect. */
static void precice(void) {
  enum { pairs = 2, length = 1 << 18 };
  static int sent[length], got[length];
  const int rank = rank_in(MPI_COMM_WORLD), accepts = rank % 2 == 0;
  char port[MPI_MAX_PORT_NAME], name[16];
  MPI_Comm links[pairs];
  MPI_Request requests[pairs];
  if (accepts) {
    MPI_Open_port(MPI_INFO_NULL, port);
    snprintf(name, sizeof name, "port%d", rank / 2);
    write_file(name, port);
  }
  for (int index = 0; index < pairs; ++index) {
    snprintf(name, sizeof name, "port%d", index);
    if (!accepts) read_file(name, port, sizeof port);
    OK((accepts ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, links + index));
  }
  if (accepts) OK(MPI_Close_port(port));
  sent[length - 1] = 42;
  for (int index = 0; index < pairs; ++index) {
    got[length - 1] = 0;
    if (accepts) OK(MPI_Isend(sent, length, MPI_INT, 0, 0, links[index], requests + index));
    if (!accepts) OK(MPI_Irecv(got, length, MPI_INT, 0, 0, links[index], requests + index));
    if (!accepts) EXPECT(MPI_Wait(requests + index, MPI_STATUS_IGNORE) == MPI_SUCCESS && got[length - 1] == 42);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int index = 0; index < pairs; ++index) OK(MPI_Wait(requests + index, MPI_STATUS_IGNORE));
}

/* Sends on MPI_COMM_NULL to get the native error, and disconnects from a peer that has failed. */
static void adios2(void) {
  if (is_child()) _exit(receive_int(0, parent));
  return_errors();
  int value = 0;
  EXPECT(class_of(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL)) == MPI_ERR_COMM);
  MPI_Comm peer = other_side(1);
  send_int(1, 0, peer);
  EXPECT(MPI_Recv(&value, 1, MPI_INT, 0, 0, peer, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  EXPECT(MPI_Comm_disconnect(&peer) == MPI_SUCCESS && peer == MPI_COMM_NULL);
}

/* Workers behind a wrapper script, datatypes that agree only in size, MPI_Waitany across communicators, and an
 * intercommunicator between two workers' worlds, whose leaders alone hold the bridge. */
static void amuse(void) {
  char port[MPI_MAX_PORT_NAME];
  if (is_child()) {
    const int number = atoi(role);
    const float answer = number + 0.5F;
    MPI_Comm bridge = MPI_COMM_NULL, link, both;
    if (rank_in(parent) == 0) {
      MPI_Send(&answer, 1, MPI_FLOAT, 0, 0, parent);
      if (number == 0) MPI_Open_port(MPI_INFO_NULL, port), write_file("port", port);
      read_file("port", port, sizeof port);
      OK((number == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link));
      MPI_Intercomm_merge(link, number, &bridge);
    }
    OK(MPI_Intercomm_create(MPI_COMM_WORLD, 0, bridge, 1 - number, 65, &both));
    EXPECT(total(number + 1, both) == 2 * (2 - number));
    OK(MPI_Comm_disconnect(&parent));
    return;
  }
  write_file("wrapper", "#!/bin/sh\n\"$@\"\nexit $?\n");
  chmod("wrapper", 0700);
  MPI_Comm workers[2];
  MPI_Request requests[2];
  float answers[2] = {0, 0};
  for (int number = 0; number < 2; ++number) {
    char* words[] = {self, scenario_name, number == 0 ? "0" : "1", NULL};
    OK(MPI_Comm_spawn("./wrapper", words, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, workers + number, MPI_ERRCODES_IGNORE));
    MPI_Irecv(answers + number, 1, MPI_INT, 0, 0, workers[number], requests + number);
  }
  for (int done = 0, index; done < 2; ++done) {
    EXPECT(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE) == MPI_SUCCESS && answers[index] == index + 0.5F);
  }
  for (int number = 0; number < 2; ++number) OK(MPI_Comm_disconnect(workers + number));
}

/* Works on the merged communicator after disconnecting the other, mixes three kinds of request, and sends past the
 * last rank. */
static void rmpi(void) {
  MPI_Comm inter = other_side(2), all;
  MPI_Intercomm_merge(inter, is_child(), &all);
  OK(MPI_Comm_disconnect(&inter));
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  const int rank = rank_in(all), size = size_of(all);
  int got[2] = {-1, -1};
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status statuses[3];
  MPI_Irecv(got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests);
  if (rank > 0) MPI_Irecv(got + 1, 1, MPI_INT, rank - 1, 0, all, requests + 2);
  send_int(5, 0, MPI_COMM_SELF);
  EXPECT(class_of(MPI_Send(&rank, 1, MPI_INT, rank + 1, 0, all)) == (rank + 1 == size ? MPI_ERR_RANK : MPI_SUCCESS));
  OK(MPI_Waitall(3, requests, statuses));
  EXPECT(got[0] == 5 && got[1] == rank - 1 && total(1, all) == size);
  OK(MPI_Comm_disconnect(&all));
}

static int evaluate(int depth, int parameter) {
  char variables[64];
  snprintf(variables, sizeof variables, "DEPTH=%d\nPARAMETER=%d\n", depth, parameter);
  MPI_Info info = info_with("env", variables);
  MPI_Comm child = spawn_self(1, "", info, MPI_COMM_SELF);
  const int result = receive_int(0, child);
  MPI_Info_free(&info);
  OK(MPI_Comm_disconnect(&child));
  return result;
}

/* A spawn for each evaluation, nested, with the parameters in the env key. */
static void gptune(void) {
  if (!is_child()) {
    for (int parameter = 1; parameter <= 3; ++parameter) EXPECT(evaluate(0, parameter) == 11 * parameter);
    return;
  }
  const int parameter = atoi(getenv("PARAMETER"));
  send_int(parameter + (atoi(getenv("DEPTH")) == 0 ? evaluate(1, 10 * parameter) : 0), 0, parent);
  OK(MPI_Comm_disconnect(&parent));
}

/* MaM and DMR: the merged communicator is the world, and the parent of the next spawn. State moves by absolute
 * addresses, and the first job exits while the others run on. */
static void malleable(void) {
  static double field;
  int generation = 0;
  return_errors();
  char port[MPI_MAX_PORT_NAME] = "untouched";
  EXPECT(class_of(MPI_Lookup_name("nobody", MPI_INFO_NULL, port)) == MPI_ERR_NAME && strcmp(port, "untouched") == 0);
  MPI_Aint addresses[2];
  MPI_Datatype state;
  MPI_Get_address(&generation, addresses);
  MPI_Get_address(&field, addresses + 1);
  MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &state);
  MPI_Type_commit(&state);

  MPI_Comm world = MPI_COMM_WORLD, rest;
  if (!is_child()) field = 2.5;
  for (MPI_Comm inter = parent; generation < 2; inter = MPI_COMM_NULL) {
    const int is_new = inter != MPI_COMM_NULL;
    if (!is_new) inter = spawn_self(1, "", MPI_INFO_NULL, world), ++generation;
    MPI_Intercomm_merge(inter, is_new, &world);
    OK(MPI_Bcast(MPI_BOTTOM, 1, state, 0, world));
  }
  EXPECT(field == 2.5 && size_of(world) == 3);
  int first = getpid();
  MPI_Bcast(&first, 1, MPI_INT, 0, world);
  MPI_Comm_split(world, is_child() ? 0 : MPI_UNDEFINED, 0, &rest);
  if (!is_child()) return;
  char folder_link[64], first_byte;
  snprintf(folder_link, sizeof folder_link, "/proc/%d/cwd", first);
  while (readlink(folder_link, &first_byte, 1) > 0) nap(2);
  EXPECT(total(1, rest) == 2);
  announce("ran on");
}

/* mpi4py calls these forms wherever the native MPI has them. */
static void large_counts(void) {
#if MPI_VERSION >= 4
  MPI_Comm inter = other_side(1);
  int own = is_child() ? 1 : 2, got = 0;
  MPI_Status status;
  MPI_Count count = 0;
  OK(MPI_Sendrecv_c(&own, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, inter, &status));
  EXPECT(MPI_Get_count_c(&status, MPI_INT, &count) == MPI_SUCCESS && count == 1 && got == 3 - own);
  got = 0;
  OK(MPI_Allgatherv_c(&own, 1, MPI_INT, &got, &count, (MPI_Aint[]){0}, MPI_INT, inter));
  EXPECT(got == 3 - own);
#else
  announce("the host lacks it");
#endif
}

/* MPI 4.1's buffers for one communicator, its flushes, and its looks at arrays of requests. */
static void mpi_4_1(void) {
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
  static char message[1 << 20], space[sizeof message + MPI_BSEND_OVERHEAD];
  return_errors();
  MPI_Comm inter = other_side(1);
  if (is_child()) {
    for (int round = 0; round < 2; ++round) {
      for (int left = receive_int(0, inter); left > 0; --left) {
        MPI_Recv(message, sizeof message, MPI_BYTE, 0, 1, inter, MPI_STATUS_IGNORE);
      }
    }
    return;
  }
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status statuses[3];
  int flag = 1, index = 0, indices[3], note = 0;
  void* detached = NULL;
  OK(MPI_Comm_attach_buffer(inter, space, sizeof space));
  OK(MPI_Bsend(message, sizeof message, MPI_BYTE, 0, 1, inter));
  EXPECT_ERROR(MPI_Bsend(message, sizeof message, MPI_BYTE, 0, 1, inter), MPI_ERR_BUFFER, "does not fit");
  OK(MPI_Comm_iflush_buffer(inter, requests + 1));
  MPI_Irecv(&note, 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests + 2);
  EXPECT(MPI_Request_get_status_any(3, requests, &index, &flag, statuses) == MPI_SUCCESS && !flag);
  send_int(1, 0, inter);
  while (!flag) OK(MPI_Request_get_status_any(3, requests, &index, &flag, statuses));
  EXPECT(index == 1 && MPI_Request_get_status_all(3, requests, &flag, statuses) == MPI_SUCCESS && !flag);
  send_int(9, 0, MPI_COMM_SELF);
  while (!flag) OK(MPI_Request_get_status_all(3, requests, &flag, statuses));
  EXPECT(MPI_Request_get_status_some(3, requests, &index, indices, statuses) == MPI_SUCCESS && index == 2);
  EXPECT(requests[1] != MPI_REQUEST_NULL && MPI_Waitall(3, requests, statuses) == MPI_SUCCESS);
  OK(MPI_Comm_flush_buffer(inter));
  EXPECT(MPI_Comm_detach_buffer(inter, &detached, &index) == MPI_SUCCESS && detached == space);

  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  for (int sent = 0; sent < 3; ++sent) OK(MPI_Bsend(message, sizeof message, MPI_BYTE, 0, 1, inter));
  OK(MPI_Buffer_iflush(requests));
  EXPECT(MPI_Test(requests, &flag, statuses) == MPI_SUCCESS && !flag);
  send_int(3, 0, inter);
  OK(MPI_Wait(requests, statuses));
  OK(MPI_Buffer_flush());
#else
  announce("the host lacks it");
#endif
}

/* The test knows this very sequence of calls. */
static void profiled(void) {
  MPI_Comm inter = other_side(1), all;
  MPI_Intercomm_merge(inter, is_child(), &all);
  total(1, all);
  total(1, MPI_COMM_WORLD);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&inter);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(precice),  SCENARIO(adios2),    SCENARIO(amuse),        SCENARIO(rmpi),
                                SCENARIO(gptune),   SCENARIO(malleable), SCENARIO(large_counts), SCENARIO(mpi_4_1),
                                SCENARIO(profiled), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
