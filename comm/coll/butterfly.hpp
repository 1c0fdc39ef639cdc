#pragma once

#include <bit>

#include "comm/coll/schedule_builder.hpp"

namespace libdpm::comm {

/// The pattern of recursive doubling and halving. It needs a power of two *nodes*, so the lowest ranks first pair up,
/// and the odd one of a pair acts for both. Nodes whose numbers differ in one bit are partners, the lowest bit first,
/// so that what is combined always belongs to neighbouring ranges of ranks.
///
/// Halving cuts an operand into one *chunk* for each node. At each level, partners share out the chunks that both have.
class Butterfly {
 public:
  explicit Butterfly(int size) : nodes(static_cast<int>(std::bit_floor<unsigned>(size))), pairs_(size - nodes) {}

  /// The rank after it acts for it.
  bool sits_out(int rank) const { return rank < 2 * pairs_ && rank % 2 == 0; }
  bool acts_for_two(int rank) const { return rank < 2 * pairs_ && rank % 2 == 1; }
  int node_of(int rank) const { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
  int rank_of(int node) const { return node < pairs_ ? 2 * node + 1 : node + pairs_; }

  /// The one chunk that a node is left with, which is also the node that is left with the chunk of that number.
  int last_chunk(int node) const;
  /// The part of a buffer that a node has once it has met its partners in the bits below `bit`.
  Buffer part(const Buffer& buffer, const Partition& chunks, int node, int bit) const {
    const int count = nodes / bit;
    return chunks.blocks(buffer, last_chunk(node) & -count, count);
  }

  /// Recursive halving, among more than one rank. It leaves each node's last chunk of the result in its place in
  /// `work`, which is `input` or lies apart from it. A rank that sits out needs no `work`.
  void halve(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& work, const Partition& chunks) const;

  const int nodes;

 private:
  const int pairs_;
};

}  // namespace libdpm::comm
