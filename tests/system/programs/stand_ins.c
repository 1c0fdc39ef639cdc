/* Where libdpm's objects meet the native MPI's: arrays of both kinds of request, error handlers, and reused handles. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "merged.h"

enum { large = 1 << 20 };
static char block[large];

/* The spanning receive completes only after the native large message, so every call must move that along. */
static void mixed_arrays(void) {
  MPI_Comm all = grow(1);
  enum { waitall, testall, waitany, waitsome, calls };
  for (int call = 0; call < calls; ++call) {
    if (rank_in(all) == 1) {
      SUCCEED(MPI_Ssend(block, large, MPI_CHAR, 0, call, MPI_COMM_WORLD));
      send_int(call, 2, all);
    }
    if (rank_in(all) == 2) send_int(receive_int(1, all), 0, all);
    if (rank_in(all) != 0) continue;

    int word = -1, flag = 0, indices[4], count = 0;
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    SUCCEED(MPI_Irecv(&word, 1, MPI_INT, 2, 0, all, &requests[1]));
    SUCCEED(MPI_Irecv(block, large, MPI_CHAR, 1, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[2]));
    SUCCEED(MPI_Recv_init(&word, 1, MPI_INT, 1, 99, MPI_COMM_WORLD, &requests[3]));
    if (call == waitall) SUCCEED(MPI_Waitall(4, requests, statuses));
    while (call == testall && !flag) {
      EXPECT(requests[1] != MPI_REQUEST_NULL && requests[2] != MPI_REQUEST_NULL);
      SUCCEED(MPI_Testall(4, requests, &flag, statuses));
    }
    for (int done = 0; call >= waitany && done < 2; done += count) {
      MPI_Status some[4];
      count = 1;
      SUCCEED(call == waitany ? MPI_Waitany(4, requests, indices, some)
                              : MPI_Waitsome(4, requests, &count, indices, some));
      for (int slot = 0; slot < count; ++slot) statuses[indices[slot]] = some[slot];
    }
    MPI_Get_count(&statuses[2], MPI_CHAR, &count);
    EXPECT(word == call && statuses[1].MPI_SOURCE == 2 && statuses[2].MPI_TAG == call && count == large);
    EXPECT(requests[1] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
    SUCCEED(MPI_Request_free(&requests[3]));
  }
}

static double processor_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

/* Once the native requests are complete or inactive, the wait sleeps. */
static void mixed_wait_sleeps(void) {
  MPI_Comm all = grow(1);
  for (int waits_for_all = 0; waits_for_all < 2; ++waits_for_all) {
    SUCCEED(MPI_Barrier(all));
    if (is_child()) {
      nap(400);
      send_int(0, 0, all);
      continue;
    }
    int words[2] = {0}, index = 0;
    MPI_Request requests[2];
    SUCCEED(MPI_Irecv(&words[0], 1, MPI_INT, 1, 0, all, &requests[0]));
    SUCCEED(MPI_Recv_init(&words[1], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]));
    if (waits_for_all) {
      SUCCEED(MPI_Start(&requests[1]));
      send_int(0, 0, MPI_COMM_WORLD);
    }
    const double before = processor_seconds();
    SUCCEED(waits_for_all ? MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
                          : MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    EXPECT(processor_seconds() - before < 0.1);
    SUCCEED(MPI_Request_free(&requests[1]));
  }
}

/* MPI_Waitall gives up on a death with the native request concluded, and one of ours still pending. */
static void mixed_wait_gives_up(void) {
  MPI_Comm all = grow(1);
  if (is_child()) {
    receive_int(0, all);
    raise(SIGKILL);
  }
  int words[3] = {0};
  MPI_Request requests[3];
  MPI_Status statuses[3];
  SUCCEED(MPI_Irecv(&words[0], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]));
  SUCCEED(MPI_Irecv(&words[1], 1, MPI_INT, 1, 0, all, &requests[1]));
  SUCCEED(MPI_Irecv(&words[2], 1, MPI_INT, 0, 0, all, &requests[2]));
  send_int(5, 0, MPI_COMM_WORLD);
  send_int(0, 1, all);
  EXPECT(MPI_Waitall(3, requests, statuses) == MPI_ERR_IN_STATUS);
  EXPECT(statuses[0].MPI_ERROR == MPI_SUCCESS && requests[0] == MPI_REQUEST_NULL && words[0] == 5);
  EXPECT(class_of(statuses[1].MPI_ERROR) == PEER_DIED && statuses[2].MPI_ERROR == MPI_ERR_PENDING);
  send_int(6, 0, all);
  EXPECT(MPI_Wait(&requests[2], MPI_STATUS_IGNORE) == MPI_SUCCESS && words[2] == 6);
}

static atomic_int handled;
static int refuses;

static void count_call(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  ++handled;
}

static void* make_mistake(void* comm) {
  EXPECT(class_of(MPI_Send(NULL, 0, MPI_INT, 99, 0, *(MPI_Comm*)comm)) == MPI_ERR_RANK);
  return NULL;
}

/* Another thread errs on the communicator while this one is duplicating it. */
static int copy_beside_a_mistake(MPI_Comm comm, int key, void* state, void* in, void* out, int* flag) {
  (void)key, (void)state, (void)in, (void)out;
  *flag = 0;
  if (refuses) return MPI_ERR_OTHER;
#ifdef OPEN_MPI
  pthread_t other;
  EXPECT(pthread_create(&other, NULL, make_mistake, &comm) == 0 && pthread_join(other, NULL) == 0);
#else
  /* MPICH holds its lock around the callback, and another thread would wait for that. */
  make_mistake(&comm);
#endif
  return MPI_SUCCESS;
}

static int delete_or_refuse(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  return refuses ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void handler_in_threads(void) {
  MPI_Comm all = grow(1), copy;
  MPI_Errhandler handler, inherited;
  int key = 0;
  MPI_Comm_create_errhandler(count_call, &handler);
  SUCCEED(MPI_Comm_set_errhandler(all, handler));
  /* MPICH takes a failed MPI_Comm_free to one of these. */
  SUCCEED(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
  SUCCEED(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
  MPI_Comm_create_keyval(copy_beside_a_mistake, delete_or_refuse, &key, NULL);
  SUCCEED(MPI_Comm_set_attr(all, key, NULL));
  EXPECT(MPI_Comm_dup(all, &copy) == MPI_SUCCESS && handled == 1);
  EXPECT(MPI_Comm_get_errhandler(copy, &inherited) == MPI_SUCCESS && inherited == handler);

  /* An error of the native MPI's reaches the handler once, on the rank that has it and on the other. */
  if (is_child()) SUCCEED(MPI_Comm_delete_attr(all, key));
  refuses = 1;
  EXPECT(MPI_Comm_dup(all, &copy) != MPI_SUCCESS && handled == 2);
  make_mistake(&all);
  EXPECT(handled == 3);
  if (!is_child()) EXPECT(MPI_Comm_free(&all) != MPI_SUCCESS && handled == 4 && size_of(all) == 2);
  refuses = 0;
}

static atomic_int is_finished;

static void* churn_host_handles(void* alone) {
  while (!is_finished) {
    MPI_Comm own;
    SUCCEED(MPI_Comm_dup(*(MPI_Comm*)alone, &own));
    EXPECT(size_of(own) == 1);
    SUCCEED(MPI_Comm_free(&own));
  }
  return NULL;
}

static MPI_Comm outer;

/* The inner communicator's callback uses the outer one, which is being freed too. */
static int free_inner(MPI_Comm comm, int key, void* inner, void* state) {
  (void)key, (void)state;
  EXPECT(size_of(comm) == 2 && size_of(outer) == 2);
  return inner == NULL ? MPI_SUCCESS : MPI_Comm_free(inner);
}

/* Another thread takes the very handles that this one gives back. */
static void handles_in_threads(void) {
  MPI_Comm all = grow(1), alone, inner;
  pthread_t other;
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
  SUCCEED(MPI_Comm_dup(MPI_COMM_SELF, &alone));
  if (!is_child()) EXPECT(pthread_create(&other, NULL, churn_host_handles, &alone) == 0);
  for (int round = 0; round < 200; ++round) {
    SUCCEED(MPI_Comm_dup(all, &outer));
    SUCCEED(MPI_Comm_dup(all, &inner));
    SUCCEED(MPI_Comm_set_attr(outer, key, &inner));
    SUCCEED(MPI_Comm_set_attr(inner, key, NULL));
    MPI_Comm handle = outer;
    EXPECT(MPI_Comm_free(&handle) == MPI_SUCCESS && inner == MPI_COMM_NULL);
  }
  is_finished = 1;
  if (!is_child()) EXPECT(pthread_join(other, NULL) == 0);
}

/* One group spans and the other does not, while a wildcard receive is pending on their peer communicator, the world. */
static void bridge_on_the_world(void) {
  MPI_Comm all = grow(1), side, made;
  const int rank = rank_in(all), is_spanning = rank == 0 || is_child();
  int word = 0, flag = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  SUCCEED(MPI_Comm_split(all, is_spanning ? 0 : MPI_UNDEFINED, 0, &side));
  if (!is_child())
    SUCCEED(MPI_Comm_split(MPI_COMM_WORLD, is_spanning ? MPI_UNDEFINED : 0, 0, is_spanning ? &made : &side));
#ifndef OPEN_MPI
  SUCCEED(MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request));
#endif
  SUCCEED(MPI_Intercomm_create(side, is_spanning ? 0 : 1, MPI_COMM_WORLD, is_spanning ? 2 : 0, 7, &made));
  EXPECT(total(rank, made) == 3 && remote_size_of(made) == 2 && word == 0);
  if (request == MPI_REQUEST_NULL) return;
  EXPECT(MPI_Test(&request, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
  EXPECT(MPI_Cancel(&request) == MPI_SUCCESS && MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(mixed_arrays),
                                SCENARIO(mixed_wait_sleeps),
                                SCENARIO(mixed_wait_gives_up),
                                SCENARIO(handler_in_threads),
                                SCENARIO(handles_in_threads),
                                SCENARIO(bridge_on_the_world),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
