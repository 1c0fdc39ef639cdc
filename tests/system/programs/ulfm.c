/* ULFM's calls, on five processes that fail alone: the ranks of a resilient job, or five ordinary jobs. */
#include "ulfm.h"

#include <dpm.h>

enum { members = 5, everybody = (1 << members) - 1 };

static MPI_Comm all;
static int me;

static MPI_Comm merge_with(MPI_Comm inter, int is_high) {
  MPI_Comm merged;
  OK(MPI_Intercomm_merge(inter, is_high, &merged));
  OK(MPI_Comm_free(&inter));
  return merged;
}

static MPI_Comm spawn_member(const char* kind, MPI_Comm from) {
  return spawn_self(1, kind, info_with("dpm_detach", "true"), from);
}

static void assemble(void) {
  return_errors();
  if (!is_child() && size_of(MPI_COMM_WORLD) == 1) {
    /* mpiexec would take the death of its own rank amiss. */
    spawn_member("first", MPI_COMM_SELF);
    exit(MPI_Finalize());
  }
  if (has_role("later")) {
    all = merge_with(parent, 1);
  } else {
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &all));
  }
  while (size_of(all) < members) replace(&all, merge_with(spawn_member("later", all), 0));
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  me = rank_in(all);
}

/* Unlike a barrier, this cannot fail on one member because another has got through it and died. */
static void meet(MPI_Comm comm) {
  int flag = 1;
  MPIX_Comm_agree(comm, &flag);
}

/* Afterwards every survivor knows. */
static void lose(int victim) {
  meet(all);
  if (me == victim) raise(SIGKILL);
  EXPECT(MPI_Recv(NULL, 0, MPI_INT, victim, 99, all, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

/* The group's members in its order, as digits that are their ranks in `all`. It frees the group. */
static int is_group(MPI_Group group, const char* digits) {
  MPI_Group whole;
  MPI_Comm_group(all, &whole);
  int size = 0;
  MPI_Group_size(group, &size);
  int matches = size == (int)strlen(digits);
  for (int rank = 0, original = 0; matches && rank < size; ++rank) {
    MPI_Group_translate_ranks(group, 1, &rank, whole, &original);
    matches = original == digits[rank] - '0';
  }
  MPI_Group_free(&whole);
  if (group != MPI_GROUP_EMPTY) MPI_Group_free(&group);
  return matches;
}

static int gives(int (*query)(MPI_Comm, MPI_Group*), MPI_Comm comm, const char* digits) {
  MPI_Group group;
  OK(query(comm, &group));
  return is_group(group, digits);
}

static int is_revoked(MPI_Comm comm) {
  int flag = -1;
  OK(MPIX_Comm_is_revoked(comm, &flag));
  return flag;
}

static int acknowledge(MPI_Comm comm, int count) {
  int acknowledged = -1;
  OK(MPIX_Comm_ack_failed(comm, count, &acknowledged));
  return acknowledged;
}

/* Each member clears its own bit. */
static void expect_agreement(MPI_Comm comm, int error_class, int contributors) {
  int flag = ~(1 << me);
  EXPECT_ERROR(MPIX_Comm_agree(comm, &flag), error_class, "");
  EXPECT(flag == ~contributors);
}

static void finish(const char* survivors) {
  MPI_Comm rest;
  OK(MPIX_Comm_shrink(all, &rest));
  EXPECT(gives(MPI_Comm_group, rest, survivors) && !is_revoked(rest) && gives(MPIX_Comm_get_failed, rest, ""));
  EXPECT(total(1, rest) == (int)strlen(survivors));
  OK(MPI_Comm_disconnect(&rest));
  OK(MPI_Comm_disconnect(&all));
  announce("survived");
}

/* At both a short and a long length, since the algorithms differ. */
static void expect_collectives_to_fail(int error_class) {
  for (int count = 1; count < long_count / members; count *= 8192) {
    EXPECT_ERROR(MPI_Barrier(all), error_class, "");
    EXPECT_ERROR(MPI_Bcast(outgoing, count, MPI_INT, 0, all), error_class, "");
    EXPECT_ERROR(MPI_Reduce(outgoing, incoming, count, MPI_INT, MPI_SUM, 0, all), error_class, "");
    EXPECT_ERROR(MPI_Allreduce(outgoing, incoming, count, MPI_INT, MPI_SUM, all), error_class, "");
    EXPECT_ERROR(MPI_Allgather(outgoing, count, MPI_INT, incoming, count, MPI_INT, all), error_class, "");
    EXPECT_ERROR(MPI_Alltoall(outgoing, count, MPI_INT, incoming, count, MPI_INT, all), error_class, "");
  }
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_File file = MPI_FILE_NULL;
  EXPECT_ERROR(MPI_Comm_dup(all, &made), error_class, "");
  EXPECT_ERROR(MPI_Comm_split(all, 0, 0, &made), error_class, "");
  EXPECT_ERROR(MPI_Win_create_dynamic(MPI_INFO_NULL, all, &window), error_class, "");
  EXPECT_ERROR(MPI_File_open(all, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), error_class, "");
  EXPECT_ERROR(MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, all, &made, MPI_ERRCODES_IGNORE), error_class,
               "");
}

/* Nobody dies. Every member but the last waits for something that the last never does. */
static void revoking(void) {
  assemble();
  const int last = members - 1;
  MPI_Comm copy;
  OK(MPI_Comm_dup(all, &copy));
  EXPECT(!is_revoked(all));
  MPI_Request pending[5];
  if (me != last) {
    OK(MPI_Irecv(incoming, 1, MPI_INT, last, 1, all, &pending[0]));
    OK(MPI_Irecv(incoming + 1, 1, MPI_INT, MPI_ANY_SOURCE, 2, all, &pending[1]));
    OK(MPI_Isend(outgoing, long_count, MPI_INT, last, 3, all, &pending[2]));
    OK(MPI_Issend(outgoing, 1, MPI_INT, last, 4, all, &pending[3]));
    OK(MPI_Ibarrier(all, &pending[4]));
  }
  OK(MPI_Barrier(copy));
  if (me == last) {
    OK(MPIX_Comm_revoke(all));
  } else {
    EXPECT_REVOKED(MPI_Probe(last, 5, all, MPI_STATUS_IGNORE));
    for (int index = 0; index < 5; ++index) EXPECT_REVOKED(MPI_Wait(&pending[index], MPI_STATUS_IGNORE));
  }
  EXPECT(is_revoked(all) && !is_revoked(copy) && total(1, copy) == members);
  EXPECT_REVOKED(MPI_Send(outgoing, 1, MPI_INT, 0, 0, all));
  EXPECT_REVOKED(MPI_Recv(incoming, 1, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE));
  expect_collectives_to_fail(MPIX_ERR_REVOKED);
  OK(MPIX_Comm_revoke(all));
  expect_agreement(all, MPI_SUCCESS, everybody);
  finish("01234");
}

/* Member 3 is below 2 in the tree that the word takes, and 2 below 0. The one that revokes does not stay. */
static void revoking_past_the_dead(void) {
  assemble();
  meet(all);
  if (me == 0 || me == 2) raise(SIGKILL);
  if (me == 3) {
    EXPECT_FAILED(MPI_Recv(NULL, 0, MPI_INT, 2, 0, all, MPI_STATUS_IGNORE));
    EXPECT_FAILED(MPI_Recv(NULL, 0, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE));
    OK(MPIX_Comm_revoke(all));
    return announce("survived");
  }
  EXPECT_REVOKED(MPI_Recv(NULL, 0, MPI_INT, 5 - me, 0, all, MPI_STATUS_IGNORE));
  finish("14");
}

static void acknowledging(void) {
  assemble();
  expect_agreement(all, MPI_SUCCESS, everybody);
  EXPECT(gives(MPIX_Comm_get_failed, all, "") && acknowledge(all, members) == 0);
  lose(3);
  expect_collectives_to_fail(MPIX_ERR_PROC_FAILED);
  EXPECT_FAILED(MPI_Send(outgoing, 1, MPI_INT, 3, 0, all));
  lose(0);
  const int survivors = 1 << 1 | 1 << 2 | 1 << 4;
  EXPECT(gives(MPIX_Comm_get_failed, all, "30") && gives(DPM_Comm_get_failed, all, "03"));
  EXPECT(gives(MPIX_Comm_failure_get_acked, all, "") && acknowledge(all, 0) == 0);
  expect_agreement(all, MPIX_ERR_PROC_FAILED, survivors);
  EXPECT(acknowledge(all, 1) == 1 && acknowledge(all, 0) == 1 && gives(MPIX_Comm_failure_get_acked, all, "3"));
  if (me != 4) OK(MPIX_Comm_failure_ack(all));
  expect_agreement(all, MPIX_ERR_PROC_FAILED, survivors);
  EXPECT(acknowledge(all, members) == 2 && gives(MPIX_Comm_failure_get_acked, all, "30"));
  expect_agreement(all, MPI_SUCCESS, survivors);
  EXPECT_FAILED(MPI_Barrier(all));
  finish("124");
}

static void expect_still_pending(MPI_Request* request) {
  const MPI_Request original = *request;
  MPI_Status status;
  int flag = 1, index = -1, count = 0;
  EXPECT_ERROR(MPI_Wait(request, &status), MPIX_ERR_PROC_FAILED_PENDING, "still pending");
  EXPECT_ERROR(MPI_Test(request, &flag, &status), MPIX_ERR_PROC_FAILED_PENDING, "has failed");
  EXPECT_ERROR(MPI_Waitany(1, request, &index, &status), MPIX_ERR_PROC_FAILED_PENDING, "");
  EXPECT(!flag && index == 0);
  EXPECT(MPI_Waitall(1, request, &status) == MPI_ERR_IN_STATUS && status.MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
  status.MPI_ERROR = MPI_SUCCESS;
  EXPECT(MPI_Waitsome(1, request, &count, &index, &status) == MPI_ERR_IN_STATUS && count == 1);
  EXPECT(status.MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING && *request == original);
}

static void wildcards(void) {
  assemble();
  int value = -1, flag = 0;
  MPI_Request request, unwanted;
  OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, all, &request));
  OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, all, &unwanted));
  for (int victim = 4; victim >= 3; --victim) {
    lose(victim);
    expect_still_pending(&request);
    EXPECT_FAILED(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, all, MPI_STATUS_IGNORE));
    EXPECT_FAILED(MPI_Probe(MPI_ANY_SOURCE, 1, all, MPI_STATUS_IGNORE));
    if (victim == 3) {
      OK(MPI_Cancel(&unwanted));
      OK(MPI_Wait(&unwanted, MPI_STATUS_IGNORE));
    }
    OK(MPIX_Comm_failure_ack(all));
    OK(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
    EXPECT(!flag);
  }
  meet(all);
  send_int(me, (me + 1) % 3, all);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(value == (me + 2) % 3);
  finish("012");
}

/* Member 0 is the root of the agreements, and stays outside MPI until another has their outcome. */
static void nonblocking(void) {
  assemble();
  lose(2);
  OK(MPIX_Comm_failure_ack(all));
  int flags[2] = {~(1 << me), me == 4 ? 5 : 7};
  MPI_Comm rest = MPI_COMM_NULL;
  MPI_Request requests[3];
  OK(MPIX_Comm_iagree(all, &flags[0], &requests[0]));
  OK(MPIX_Comm_ishrink(all, &rest, &requests[1]));
  OK(MPIX_Comm_iagree(all, &flags[1], &requests[2]));
  if (me == 0) await_file("decided");
  for (int index = 2; index >= 0; --index) OK(MPI_Wait(&requests[index], MPI_STATUS_IGNORE));
  if (me == 3) write_file("decided", "");
  EXPECT(flags[0] == ~(everybody - (1 << 2)) && flags[1] == 5);
  EXPECT(gives(MPI_Comm_group, rest, "0134") && total(1, rest) == 4);
  finish("0134");
}

/* The root and its heir die after they have contributed, while the last member has yet to. */
static void dying_inside(void) {
  assemble();
  meet(all);
  int flag = ~(1 << me);
  MPI_Comm rest;
  MPI_Request requests[2];
  if (me == 4) EXPECT_FAILED(MPI_Recv(NULL, 0, MPI_INT, 1, 0, all, MPI_STATUS_IGNORE));
  OK(MPIX_Comm_iagree(all, &flag, &requests[0]));
  OK(MPIX_Comm_ishrink(all, &rest, &requests[1]));
  if (me == 1) EXPECT_FAILED(MPI_Recv(NULL, 0, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE));
  if (me <= 1) raise(SIGKILL);
  EXPECT_FAILED(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
  EXPECT(gives(MPI_Comm_group, rest, "234") && (flag & 0x1c) == 0 && total(flag, rest) == 3 * flag);
  finish("234");
}

static void finalized_member(void) {
  assemble();
  meet(all);
  if (me == 0) return announce("survived");
  expect_agreement(all, MPI_SUCCESS, everybody - 1);
  EXPECT(gives(MPIX_Comm_get_failed, all, ""));
  finish("1234");
}

/* Members 0 and 1 face 2, 3 and 4. */
static void intercommunicator(void) {
  assemble();
  const int is_first = me < 2;
  MPI_Comm side, inter, rest;
  OK(MPI_Comm_split(all, is_first, me, &side));
  OK(MPI_Intercomm_create(side, 0, all, is_first ? 2 : 0, 7, &inter));
  expect_agreement(inter, MPI_SUCCESS, is_first ? 0x1c : 0x03);
  lose(2);
  expect_agreement(inter, MPIX_ERR_PROC_FAILED, is_first ? 0x18 : 0x03);
  EXPECT(gives(MPIX_Comm_get_failed, inter, "2") && acknowledge(inter, 1) == 1);
  expect_agreement(inter, MPI_SUCCESS, is_first ? 0x18 : 0x03);
  if (me == 4) OK(MPIX_Comm_revoke(inter));
  EXPECT_REVOKED(MPI_Recv(NULL, 0, MPI_INT, 1, 0, inter, MPI_STATUS_IGNORE));
  OK(MPIX_Comm_shrink(inter, &rest));
  EXPECT(gives(MPI_Comm_group, rest, is_first ? "01" : "34") &&
         gives(MPI_Comm_remote_group, rest, is_first ? "34" : "01"));
  EXPECT(total(me, rest) == (is_first ? 7 : 1));
  OK(MPI_Comm_disconnect(&inter));
  lose(0);
  lose(1);
  OK(MPIX_Comm_shrink(rest, &inter));
  EXPECT(inter == MPI_COMM_NULL);
  finish("34");
}

/* Members 0 and 1 meet 2 and 3, over a communicator that member 4 revokes at about that moment. */
static void revoking_constructors(void) {
  assemble();
  MPI_Comm side;
  MPI_Group pair;
  OK(MPI_Comm_split(all, me / 2, me, &side));
  MPI_Comm_group(side, &pair);
  for (int round = 0; round < 60; ++round) {
    MPI_Comm bridge, made;
    OK(MPIX_Comm_shrink(all, &bridge));
    int successes = 0, code = MPI_SUCCESS;
    if (me == 4) {
      receive_int(round % 4, all);
      OK(MPIX_Comm_revoke(bridge));
    }
    while (me != 4 && code == MPI_SUCCESS) {
      if (successes == 0 && me == round % 4) send_int(0, 4, all);
      code = round % 3 == 0 ? MPI_Comm_create_group(bridge, pair, 0, &made)
                            : MPI_Intercomm_create(side, 0, bridge, me < 2 ? 2 : 0, 7, &made);
      if (code != MPI_SUCCESS) break;
      ++successes;
      OK(MPI_Barrier(made));
      OK(MPI_Comm_free(&made));
    }
    if (me != 4) EXPECT_REVOKED(code);
    EXPECT(total(successes, side) == size_of(side) * successes);
    OK(MPI_Comm_free(&bridge));
  }
  finish("01234");
}

static void bad_arguments(void) {
  assemble();
  int flag = 1, classes[3];
  MPI_Comm rest = MPI_COMM_NULL;
  EXPECT_ERROR(MPIX_Comm_agree(all, me == 3 ? NULL : &flag), MPI_ERR_ARG, "flag");
  EXPECT_ERROR(MPIX_Comm_shrink(all, me == 1 ? NULL : &rest), MPI_ERR_ARG, "newcomm");
  EXPECT_ERROR(MPIX_Comm_ack_failed(all, -1, &flag), MPI_ERR_ARG, "-1");
  EXPECT_ERROR(MPIX_Comm_get_failed(all, NULL), MPI_ERR_ARG, "null");
  EXPECT_ERROR(MPIX_Comm_is_revoked(all, NULL), MPI_ERR_ARG, "null");
  EXPECT_ERROR(MPIX_Comm_revoke(MPI_COMM_NULL), MPI_ERR_COMM, "");
  OK(DPM_Ulfm_error_classes(&classes[0], &classes[1], &classes[2]));
  EXPECT(classes[0] == MPIX_ERR_PROC_FAILED && classes[1] == MPIX_ERR_PROC_FAILED_PENDING);
  EXPECT_REVOKED(classes[2]);
#if OMPI_MAJOR_VERSION >= 5
  int* is_tolerant = NULL;
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_FT, &is_tolerant, &flag));
  EXPECT(is_child() || (flag && *is_tolerant));
#endif
  finish("01234");
}

/* The class follows DPM_ULFM. Without it, a wildcard receive ends with the failure. */
static void old_classes(void) {
  assemble();
  MPI_Request request;
  OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, all, &request));
  lose(1);
  EXPECT_ERROR(MPI_Barrier(all), PEER_DIED, "has failed");
  EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), PEER_DIED, "has failed");
  EXPECT(request == MPI_REQUEST_NULL);
  finish("0234");
}

/* Two ranks of an ordinary job. */
static void native_world(void) {
  return_errors();
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &all));
  me = rank_in(all);
  expect_agreement(all, MPI_SUCCESS, 3);
  EXPECT(acknowledge(all, 2) == 0);
  finish("01");
}

/* Member 0 waits for member 1, and is stopped. Then 4 dies, and 1 finalizes because of that.
 * The test lets 0 go on once all of this has been sent to it, so that it reads it at one go. */
static void leaver(void) {
  assemble();
  MPI_Comm copy;
  MPI_Request request;
  char text[32];
  OK(MPI_Comm_dup(all, &copy));
  if (me == 1) send_int(0, 0, copy);
  if (me == 0) receive_int(1, copy);
  meet(all);
  if (me == 0) {
    OK(MPI_Ibcast(incoming, 1, MPI_INT, 1, copy, &request));
    snprintf(text, sizeof text, "%d", (int)getpid());
    write_file("observer", text);
    await_file("continued");
    EXPECT_FAILED(MPI_Wait(&request, MPI_STATUS_IGNORE));
    return announce("survived");
  }
  await_file("stopped");
  if (me == 4) raise(SIGKILL);
  if (me == 1) {
    EXPECT_FAILED(MPI_Recv(NULL, 0, MPI_INT, 4, 0, copy, MPI_STATUS_IGNORE));
  } else {
    await_file("continued");
  }
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(revoking),
                                SCENARIO(revoking_past_the_dead),
                                SCENARIO(acknowledging),
                                SCENARIO(wildcards),
                                SCENARIO(nonblocking),
                                SCENARIO(dying_inside),
                                SCENARIO(finalized_member),
                                SCENARIO(intercommunicator),
                                SCENARIO(revoking_constructors),
                                SCENARIO(bad_arguments),
                                SCENARIO(old_classes),
                                SCENARIO(native_world),
                                SCENARIO(leaver),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
