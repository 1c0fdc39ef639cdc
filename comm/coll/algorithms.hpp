#pragma once

// The collectives, as schedules. Arguments are valid, and mean what they do in MPI; a root may be MPI_ROOT or
// MPI_PROC_NULL on an intercommunicator. A buffer that MPI ignores on a rank is ignored here.
//
// A buffer with a block for each rank is either one Buffer, in equal blocks, or a span of them. To work in place, pass
// the very buffer or block that holds the data.
//
// On an intracommunicator, a collective that moves no bytes has no transfers, unless it is a barrier or has a
// continuation. Only gatherv, scatterv and alltoallv can have one, and it refers to the shape's Tuning.

#include "comm/coll/schedule.hpp"

namespace libdpm::comm {

struct Tuning;

struct Shape {
  int rank;
  int size;
  /// 0 for an intracommunicator.
  int remote_size;
  /// The same on all ranks. Null on an intercommunicator, and wherever the ranks' hosts are not known.
  const Tuning* tuning = nullptr;

  bool is_inter() const { return remote_size != 0; }
  /// How many ranks a message can go to.
  int peers() const { return is_inter() ? remote_size : size; }
};

using Blocks = std::span<const Buffer>;

Schedule barrier(Shape shape);
Schedule bcast(Shape shape, const Buffer& data, int root);

Schedule gather(Shape shape, const Buffer& send, const Buffer& receive, int root);
Schedule gatherv(Shape shape, const Buffer& send, Blocks receive, int root);
Schedule scatter(Shape shape, const Buffer& send, const Buffer& receive, int root);
Schedule scatterv(Shape shape, Blocks send, const Buffer& receive, int root);
Schedule allgather(Shape shape, const Buffer& send, const Buffer& receive);
Schedule allgatherv(Shape shape, const Buffer& send, Blocks receive);
Schedule alltoall(Shape shape, const Buffer& send, const Buffer& receive);
Schedule alltoallv(Shape shape, Blocks send, Blocks receive);

/// Whether the caller's thread runs the whole schedule. If not, it may be busy or blocked elsewhere for any time, so no
/// rank may wait for another to apply an operation of the user's. Each then combines all the operands of its own
/// result.
enum class Attendance { throughout, at_completion };

struct Operands {
  Buffer send;
  Buffer receive;
  Reduction reduction;
  Attendance attendance = Attendance::throughout;
  /// For an operation of the user's: whether it was declared commutative. The predefined ones all are.
  bool commutes = false;
};

// Unless the operation commutes, operands combine in the order of their ranks. All ranks of an allreduce get the same
// bits.
Schedule reduce(Shape shape, const Operands& operands, int root);
Schedule allreduce(Shape shape, const Operands& operands);
Schedule reduce_scatter_block(Shape shape, const Operands& operands);
/// `sizes` has the bytes that each rank of the caller's group receives.
Schedule reduce_scatter(Shape shape, const Operands& operands, std::span<const std::size_t> sizes);
Schedule scan(Shape shape, const Operands& operands);
Schedule exscan(Shape shape, const Operands& operands);

/// A rank's edges in a topology. A neighbour may be MPI_PROC_NULL, and may appear more than once.
struct Neighbors {
  std::span<const int> sources;
  std::span<const int> destinations;
  /// They come in pairs of opposite directions, and what is sent in one direction arrives from the other.
  bool cartesian = false;
};

Schedule neighbor_exchange(const Neighbors& neighbors, Blocks send, Blocks receive);

}  // namespace libdpm::comm
