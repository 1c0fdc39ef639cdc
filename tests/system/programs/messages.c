/* Point-to-point calls between a parent and its child, where the native MPI's behaviour is no oracle or out of reach.
 */
#include <stdint.h>

#include "merged.h"

/* Ints in a message that waits for its receive. */
enum { LARGE = 300000 };

static int* numbered(int count, int first) {
  int* values = malloc(count * sizeof *values);
  for (int index = 0; index < count; ++index) values[index] = first + index;
  return values;
}

static int is_numbered(const int* values, int count, int first) {
  int index = 0;
  while (index < count && values[index] == first + index) ++index;
  return index == count;
}

static int was_cancelled(MPI_Request* request) {
  MPI_Status status;
  int flag = -1;
  SUCCEED(MPI_Wait(request, &status));
  MPI_Test_cancelled(&status, &flag);
  return flag;
}

static void order_is_kept(void) {
  MPI_Comm all = grow(1);
  enum { MESSAGES = 120 };
  const int sizes[] = {1, LARGE, 3, 2000, 20000};
  int* data = numbered(LARGE + MESSAGES, 0);
  MPI_Request requests[MESSAGES];
  MPI_Status statuses[MESSAGES];
  for (int index = 0; index < MESSAGES; ++index) {
    if (is_child()) {
      SUCCEED((index % 3 ? MPI_Isend : MPI_Issend)(data + index, sizes[index % 5], MPI_INT, 0, index % 2, all,
                                                   &requests[index]));
    } else {
      SUCCEED(MPI_Recv(data, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, all, MPI_STATUS_IGNORE));
      EXPECT(is_numbered(data, sizes[index % 5], index));
    }
  }
  if (is_child()) SUCCEED(MPI_Waitall(MESSAGES, requests, statuses));
  free(data);
}

static void synchronous_send_waits(void) {
  MPI_Comm all = grow(1);
  int value = 7, flag = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  if (is_child()) SUCCEED(MPI_Issend(&value, 1, MPI_INT, 0, 0, all, &request));
  if (!is_child()) SUCCEED(MPI_Probe(1, 0, all, MPI_STATUS_IGNORE));
  EXPECT(total(1, all) == 2);
  if (is_child()) EXPECT(MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
  EXPECT(total(1, all) == 2);
  if (!is_child()) EXPECT(receive_int(1, all) == 7);
  while (!flag) SUCCEED(MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE));
  EXPECT(is_child() == (request != MPI_REQUEST_NULL) && !was_cancelled(&request));
}

static void buffered_and_ready(void) {
  MPI_Comm all = grow(1);
  int *data = numbered(LARGE, 5), size = LARGE * sizeof(int) + MPI_BSEND_OVERHEAD;
  void *room = malloc(size), *returned = NULL;
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status statuses[2];
  int ready[2] = {0, 0};
  if (is_child()) {
    EXPECT_ERROR(MPI_Bsend(data, 1, MPI_INT, 0, 0, all), MPI_ERR_BUFFER, "attached buffer");
    SUCCEED(MPI_Buffer_attach(room, size));
    SUCCEED(MPI_Bsend(data, LARGE, MPI_INT, 0, 0, all));
    memset(data, 0, LARGE * sizeof(int));
    EXPECT_ERROR(MPI_Bsend(data, LARGE, MPI_INT, 0, 0, all), MPI_ERR_BUFFER, "attached buffer");
  } else {
    for (int index = 0; index < 2; ++index) SUCCEED(MPI_Irecv(&ready[index], 1, MPI_INT, 1, 1, all, &requests[index]));
  }
  SUCCEED(MPI_Barrier(all));
  if (is_child()) {
    ready[0] = 1, ready[1] = 2;
    SUCCEED(MPI_Irsend(&ready[0], 1, MPI_INT, 0, 1, all, &requests[0]));
    SUCCEED(MPI_Rsend_init(&ready[1], 1, MPI_INT, 0, 1, all, &requests[1]));
    SUCCEED(MPI_Start(&requests[1]));
    EXPECT(MPI_Buffer_detach(&returned, &size) == MPI_SUCCESS && returned == room);
  } else {
    memset(data, 0, LARGE * sizeof(int));
    EXPECT(MPI_Recv(data, LARGE, MPI_INT, 1, 0, all, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_numbered(data, LARGE, 5));
  }
  EXPECT(MPI_Waitall(2, requests, statuses) == MPI_SUCCESS && ready[0] == 1 && ready[1] == 2);
  if (is_child()) SUCCEED(MPI_Request_free(&requests[1]));
  free(room);
  free(data);
}

static void freed_while_in_use(void) {
  MPI_Comm all = grow(1);
  int* data = numbered(2 * LARGE, is_child() ? 0 : 1000);
  MPI_Datatype alternate;
  MPI_Type_vector(LARGE, 1, 2, MPI_INT, &alternate);
  MPI_Type_commit(&alternate);
  MPI_Request request;
  SUCCEED(is_child() ? MPI_Send_init(data, 1, alternate, 0, 0, all, &request)
                     : MPI_Recv_init(data + 1, 1, alternate, 1, 0, all, &request));
  SUCCEED(MPI_Type_free(&alternate));
  SUCCEED(MPI_Comm_free(&all));
  for (int round = 0; round < 3; ++round) {
    data[0] = round;
    SUCCEED(MPI_Start(&request));
    if (is_child() && round == 2) break;
    SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (!is_child()) EXPECT(data[1] == round && data[2] == 1002 && data[2 * LARGE - 1] == 2 * LARGE - 2);
  }
  EXPECT(MPI_Request_free(&request) == MPI_SUCCESS && request == MPI_REQUEST_NULL);
  SUCCEED(MPI_Barrier(inter));
  free(data);
}

static void cancel(void) {
  MPI_Comm all = grow(1);
  int *data = numbered(LARGE, 0), flag = 1;
  MPI_Request request;
  for (int time = 0; time < 2 && is_child(); ++time) {
    SUCCEED(MPI_Issend(data, time == 0 ? 1 : LARGE, MPI_INT, 0, 1, all, &request));
    EXPECT(MPI_Cancel(&request) == MPI_SUCCESS && was_cancelled(&request));
  }
  if (is_child()) {
    send_int(5, 0, all);
  } else {
    SUCCEED(MPI_Probe(1, 0, all, MPI_STATUS_IGNORE));
    SUCCEED(MPI_Irecv(data, 1, MPI_INT, 1, 0, all, &request));
    EXPECT(MPI_Cancel(&request) == MPI_SUCCESS && !was_cancelled(&request) && data[0] == 5);
    EXPECT(MPI_Iprobe(1, 1, all, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
  }
  free(data);
}

static void sender_has_finalized(void) {
  grow(1);
  if (is_child()) return;
  int value = 0, flag = 1, index = -1;
  MPI_Request requests[3];
  for (int slot = 0; slot < 3; ++slot) {
    SUCCEED(MPI_Irecv(&value, 1, MPI_INT, slot == 0 ? MPI_ANY_SOURCE : 0, 0, inter, &requests[slot]));
  }
  EXPECT_ERROR(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, inter, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "inalize");
  EXPECT(MPI_Iprobe(0, 0, inter, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
  EXPECT(MPI_Testany(3, requests, &index, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
  EXPECT(MPI_Cancel(&requests[0]) == MPI_SUCCESS && was_cancelled(&requests[0]));
  EXPECT_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_OTHER, "inalize");
  EXPECT_ERROR(MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "inalize");
}

static void truncation(void) {
  MPI_Comm all = grow(1);
  const int counts[] = {4, 5000, LARGE};
  for (int index = 0; index < 3; ++index) {
    const int count = counts[index];
    int* data = numbered(count, is_child() ? 0 : -count);
    MPI_Request request;
    MPI_Status status;
    for (int time = 0; time < 2 && is_child(); ++time) SUCCEED(MPI_Send(data, count, MPI_INT, 0, 3, all));
    if (!is_child()) {
      EXPECT_ERROR(MPI_Recv(data, count - 1, MPI_INT, 1, 3, all, &status), MPI_ERR_TRUNCATE, "MPI_Recv");
      EXPECT(status.MPI_SOURCE == 1 && status.MPI_TAG == 3 && data[count - 1] == -1);
      SUCCEED(MPI_Irecv(data, 1, MPI_INT, 1, 3, all, &request));
      EXPECT(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS && class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    }
    free(data);
  }
  EXPECT(total(1, all) == 2);
}

static void counts_and_tags(void) {
  MPI_Comm all = grow(1);
  int *bound = NULL, flag = 0, data[6] = {1, 2, 3, 4, 5, 6}, count = 0;
  EXPECT(MPI_Comm_get_attr(all, MPI_TAG_UB, &bound, &flag) == MPI_SUCCESS && flag && *bound >= 32767);
  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Status status;
  MPI_Message message;
  if (is_child()) {
    SUCCEED(MPI_Send(data, 5, MPI_INT, 0, *bound, all));
  } else {
    EXPECT(MPI_Recv(data, 3, pair, 1, MPI_ANY_TAG, all, &status) == MPI_SUCCESS && status.MPI_TAG == *bound);
    EXPECT(MPI_Get_count(&status, pair, &count) == MPI_SUCCESS && count == MPI_UNDEFINED);
    EXPECT(MPI_Get_elements(&status, pair, &count) == MPI_SUCCESS && count == 5);
  }
  if (*bound < INT32_MAX) EXPECT_ERROR(MPI_Send(data, 1, MPI_INT, 0, *bound + 1, all), MPI_ERR_TAG, "tag");
  SUCCEED(MPI_Mprobe(MPI_PROC_NULL, 0, all, &message, &status));
  EXPECT(message == MPI_MESSAGE_NO_PROC && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
  SUCCEED(MPI_Mrecv(data, 1, MPI_INT, &message, &status));
  MPI_Type_free(&pair);
}

static void absolute_addresses(void) {
  MPI_Comm all = grow(1);
  static double number;
  int* block = numbered(LARGE, is_child() ? 9 : 0);
  const int lengths[] = {LARGE, 1};
  const MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE};
  MPI_Aint addresses[2];
  MPI_Get_address(block, &addresses[0]);
  MPI_Get_address(&number, &addresses[1]);
  MPI_Datatype both;
  MPI_Type_create_struct(2, lengths, addresses, types, &both);
  MPI_Type_commit(&both);
  number = is_child() ? 2.5 : 0;
  SUCCEED(is_child() ? MPI_Send(MPI_BOTTOM, 1, both, 0, 0, all)
                     : MPI_Recv(MPI_BOTTOM, 1, both, 1, 0, all, MPI_STATUS_IGNORE));
  EXPECT(number == 2.5 && is_numbered(block, LARGE, 9));
  number = rank_in(all) + 7;
  EXPECT(MPI_Bcast(MPI_BOTTOM, 1, both, 0, all) == MPI_SUCCESS && number == 7);
  MPI_Type_free(&both);
  free(block);
}

static void over_two_gibibytes(void) {
  MPI_Comm all = grow(1);
  const int count = (1 << 29) + 1000;
  int* data = numbered(count, is_child() ? 3 : 0);
  MPI_Status status;
  MPI_Count bytes = 0;
  if (is_child()) {
    SUCCEED(MPI_Send(data, count, MPI_INT, 0, 0, all));
  } else {
    EXPECT(MPI_Recv(data, count, MPI_INT, 1, 0, all, &status) == MPI_SUCCESS && is_numbered(data, count, 3));
    EXPECT(MPI_Get_elements_x(&status, MPI_BYTE, &bytes) == MPI_SUCCESS && bytes == 4LL * count);
    data[count - 1] = -1;
  }
  /* Not contiguous: the middle int stays out. */
  MPI_Datatype halves;
  MPI_Type_vector(2, count / 2 - 1, count / 2 + 1, MPI_INT, &halves);
  MPI_Type_commit(&halves);
  EXPECT(MPI_Bcast(data, 1, halves, 0, all) == MPI_SUCCESS && data[count - 1] == -1 && is_numbered(data, count - 1, 3));
  MPI_Type_free(&halves);
#if MPI_VERSION >= 4
  data[count - 1] = rank_in(all);
  EXPECT(MPI_Bcast_c(data, 4LL * count, MPI_BYTE, 1, all) == MPI_SUCCESS && data[count - 1] == 1);
#endif
  free(data);
}

static void fatal_error(void) {
  MPI_Comm all = grow(1);
  MPI_Comm_set_errhandler(all, MPI_ERRORS_ARE_FATAL);
  int value = 0;
  if (!is_child()) MPI_Bcast(&value, 1, MPI_INT, 9, all);
}

#if MPI_VERSION >= 4
static void partitioned(void) {
  MPI_Comm all = grow(1);
  int data[2][12] = {{0}}, flag = 0, rest[] = {3, 0};
  MPI_Request requests[2];
  MPI_Status statuses[2];
  for (int index = 0; index < 2; ++index) {
    SUCCEED(is_child() ? MPI_Psend_init(data[index], 4, 3, MPI_INT, 0, 1, all, MPI_INFO_NULL, &requests[index])
                       : MPI_Precv_init(data[index], 2, 6, MPI_INT, 1, 1, all, MPI_INFO_NULL, &requests[index]));
  }
  for (int round = 1; round <= 3; ++round) {
    SUCCEED(MPI_Startall(2, requests));
    /* They match in the order of their making, whichever is ready first. */
    for (int index = 1; index >= 0 && is_child(); --index) {
      for (int item = 0; item < 12; ++item) data[index][item] = 100 * round + 20 * index + item;
      SUCCEED(MPI_Pready(1, requests[index]));
      EXPECT_ERROR(MPI_Pready(4, requests[index]), MPI_ERR_ARG, "partition 4");
      SUCCEED(MPI_Pready_range(2, 2, requests[index]));
      SUCCEED(MPI_Pready_list(2, rest, requests[index]));
    }
    for (flag = is_child(); !flag;) SUCCEED(MPI_Parrived(requests[1], 1, &flag));
    EXPECT(is_numbered(data[1] + 6, 6, 100 * round + 26));
    SUCCEED(MPI_Waitall(2, requests, statuses));
    EXPECT(is_numbered(data[0], 12, 100 * round) && is_numbered(data[1], 12, 100 * round + 20));
  }
  for (int index = 0; index < 2; ++index) SUCCEED(MPI_Request_free(&requests[index]));
}

static void other_mpi4_calls(void) {
  MPI_Comm all = grow(1), copy;
  const int rank = rank_in(all), other = 1 - rank;
  int out = rank + 10, in = 0;
  char packed[8];
  MPI_Request request;
  MPI_Status status;
  MPI_Count count = 0, position = 0;
  SUCCEED(MPI_Comm_idup_with_info(all, MPI_INFO_NULL, &copy, &request));
  SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
  SUCCEED(MPI_Isendrecv(&out, 1, MPI_INT, other, 1, &in, 1, MPI_INT, other, 1, copy, &request));
  EXPECT(MPI_Wait(&request, &status) == MPI_SUCCESS && in == other + 10 && status.MPI_SOURCE == other);
  SUCCEED(MPI_Isendrecv_replace_c(&out, 1, MPI_INT, other, 1, other, 1, copy, &request));
  EXPECT(MPI_Wait(&request, &status) == MPI_SUCCESS && out == other + 10);
  EXPECT(MPI_Pack_size_c(1LL << 32, MPI_INT, copy, &count) == MPI_SUCCESS && count == 1LL << 34);
  EXPECT(MPI_Pack_c(&out, 1, MPI_INT, packed, sizeof packed, &position, copy) == MPI_SUCCESS && position == 4);
  SUCCEED(MPI_Isend_c(packed, position, MPI_PACKED, other, 2, copy, &request));
  SUCCEED(MPI_Recv_c(&in, 1, MPI_INT, other, 2, copy, &status));
  EXPECT(MPI_Get_count_c(&status, MPI_INT, &count) == MPI_SUCCESS && count == 1 && in == rank + 10);
  SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static int use_only_sessions(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm;
  SUCCEED(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  SUCCEED(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
  SUCCEED(MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  EXPECT(total(1, comm) == 2);
  SUCCEED(MPI_Group_free(&group));
  SUCCEED(MPI_Comm_free(&comm));
  return MPI_Session_finalize(&session);
}
#endif

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
    SCENARIO(order_is_kept),
    SCENARIO(synchronous_send_waits),
    SCENARIO(buffered_and_ready),
    SCENARIO(freed_while_in_use),
    SCENARIO(cancel),
    SCENARIO(sender_has_finalized),
    SCENARIO(truncation),
    SCENARIO(counts_and_tags),
    SCENARIO(absolute_addresses),
    SCENARIO(over_two_gibibytes),
    SCENARIO(fatal_error),
#if MPI_VERSION >= 4
    SCENARIO(partitioned),
    SCENARIO(other_mpi4_calls),
#endif
    {NULL, NULL}
  };
#if MPI_VERSION >= 4
  if (argc > 1 && strcmp(argv[1], "use_only_sessions") == 0) return use_only_sessions();
#endif
  return run_scenario(argc, argv, scenarios);
}
