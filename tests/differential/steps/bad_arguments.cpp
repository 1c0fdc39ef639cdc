// Calls with one wrong argument. Every rank makes the same mistake, so that none is left waiting.

#include "differential/collective.hpp"

STEP(bad_message, 2) {
  int data[2] = {}, count = 1, rank = 0, tag = 0;
  void* base = data;
  MPI_Datatype type = MPI_INT, uncommitted;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  const int mistake = trial.dice.below(7);
  if (mistake == 0) count = -1;
  if (mistake == 1) rank = trial.peers;
  if (mistake == 2) rank = -77;
  if (mistake == 3) tag = -77;
  if (mistake == 4) type = MPI_DATATYPE_NULL;
  if (mistake == 5) type = uncommitted;
  if (mistake == 6) base = nullptr;
  trial.note("mistake", mistake);
  MPI_Request request = MPI_REQUEST_NULL;
  CALL(MPI_Send(base, count, type, rank, tag, trial.comm));
  CALL(MPI_Issend(base, count, type, rank, tag, trial.comm, &request));
  CALL(MPI_Recv(base, count, type, rank, tag, trial.comm, MPI_STATUS_IGNORE));
  CALL(MPI_Recv_init(base, count, type, rank, tag, trial.comm, &request));
  MPI_Type_free(&uncommitted);
}

STEP(bad_collective, 2) {
  std::vector<double> send(trial.members), receive(trial.members);
  double *out = send.data(), *in = receive.data();
  const int root = trial.dice.pick({-77, trial.members});
  COLLECTIVE(Bcast, Ibcast, in, 1, MPI_DOUBLE, root);
  COLLECTIVE(Gather, Igather, out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, root);
  COLLECTIVE(Scatter, Iscatter, out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, root);
  COLLECTIVE(Reduce, Ireduce, out, in, 1, MPI_DOUBLE, MPI_SUM, root);
  COLLECTIVE(Allgather, Iallgather, out, -1, MPI_DOUBLE, in, -1, MPI_DOUBLE);
  COLLECTIVE(Alltoall, Ialltoall, out, 1, MPI_DATATYPE_NULL, in, 1, MPI_DOUBLE);
  COLLECTIVE(Allreduce, Iallreduce, out, in, 1, MPI_DOUBLE, MPI_OP_NULL);
  COLLECTIVE(Allreduce, Iallreduce, out, in, 1, MPI_DOUBLE, MPI_BXOR);
  COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, out, in, 1, MPI_DOUBLE, MPI_MAXLOC);
}
