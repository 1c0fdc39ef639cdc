#pragma once

// What the algorithms are made of.

#include <mpi.h>

#include <vector>

#include "comm/coll/algorithms.hpp"

namespace libdpm::comm {

/// Cuts a buffer into one block for each rank.
class Partition {
 public:
  /// As evenly as whole units allow.
  Partition(std::size_t size, int ranks, std::size_t unit = 1)
      : unit_(unit), share_(size / unit / ranks), remainder_(size / unit % ranks) {}

  explicit Partition(std::span<const std::size_t> sizes);
  explicit Partition(Blocks blocks);

  std::size_t offset(std::size_t rank) const {
    return offsets_.empty() ? (rank * share_ + std::min(rank, remainder_)) * unit_ : offsets_[rank];
  }
  std::size_t size(int first, int count) const { return offset(first + count) - offset(first); }

  /// The blocks of `count` ranks from `first` on, in a buffer that begins with the block of `origin`.
  Buffer blocks(const Buffer& buffer, int first, int count, int origin = 0) const {
    return buffer.slice(offset(first) - offset(origin), size(first, count));
  }
  Buffer block(const Buffer& buffer, int rank) const { return blocks(buffer, rank, 1); }

 private:
  std::size_t unit_ = 1, share_ = 0, remainder_ = 0;
  std::vector<std::size_t> offsets_;
};

/// One rank's place in a tree of logarithmic depth, made by halving the range of ranks. Unlike in a rotated binomial
/// tree, every subtree is a range of ranks whatever the root: blocks need no reordering, and operands keep their order.
struct Tree {
  /// Headed by its first rank, unless it is the whole tree.
  struct Range {
    int first;
    int count;
  };

  Tree(int rank, int size, int root);

  bool is_root() const { return parent < 0; }

  int parent = -1;
  Range own;
  /// The largest, which is also the farthest, first.
  boost::container::small_vector<Range, 32> children;
};

/// Adds to a schedule the caller's part in patterns within its own group. On an intercommunicator, collectives are
/// made of these and of transfers across.
class Team {
 public:
  Team(Schedule& schedule, Shape shape) : schedule(schedule), rank(shape.rank), size(shape.size), shape_(shape) {}

  void send(int to, const Buffer& data) { schedule.add(Transfer::Direction::send, shape_.is_inter(), to, data); }
  void receive(int from, const Buffer& data) {
    schedule.add(Transfer::Direction::receive, shape_.is_inter(), from, data);
  }

  /// To and from the ranks that a point-to-point call would name.
  void send_across(int to, const Buffer& data) { schedule.add(Transfer::Direction::send, false, to, data); }
  void receive_across(int from, const Buffer& data) { schedule.add(Transfer::Direction::receive, false, from, data); }

  /// Rank 0 of each group sends to the other.
  void swap_between_leaders(const Buffer& out, const Buffer& in);

  /// The caller's block to itself.
  void keep(const Buffer& from, const Buffer& to);

  void bcast(const Buffer& data, int root);
  /// Only the root has `all`.
  void gather(const Buffer& own, const Buffer& all, const Partition& partition, int root);
  void scatter(const Buffer& all, const Buffer& own, const Partition& partition, int root);
  /// The caller's block is already in its place.
  void allgather(const Buffer& all, const Partition& partition);

  Schedule& schedule;
  const int rank;
  const int size;

 private:
  void scatter_down(const Tree& tree, const Buffer& subtree, const Partition& partition);

  Shape shape_;
};

// Whole collectives, on either kind of communicator, for others to build on.
void add_gather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive, int root);
void add_allgather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive);

inline bool is_root(Shape shape, int root) { return root == (shape.is_inter() ? MPI_ROOT : shape.rank); }

}  // namespace libdpm::comm
