#include "comm/coll/tree.hpp"

#include <bit>
#include <cstdint>

namespace libdpm::comm {

Tree::Tree(int rank, int size, int root) : own{0, size} {
  int head = root;
  for (Range range = own; range.count > 1;) {
    const Range low{range.first, range.count / 2}, high{low.first + low.count, range.count - low.count};
    const Range& split_off = head < high.first ? high : low;
    range = rank < high.first ? low : high;
    if (range.first != split_off.first) {
      if (rank == head) children.push_back(split_off);
      continue;
    }
    if (rank == split_off.first) {
      parent = head;
      own = split_off;
    }
    head = split_off.first;
  }
}

int BinaryTree::top(int size) { return static_cast<int>(std::bit_floor<unsigned>(size)) - 1; }

// Counted from 1, a node's lowest bit is twice its distance from its children. Where a right child would be out of
// range, that child's left one takes its place.
BinaryTree::BinaryTree(int node, int size) : parent(-1) {
  const auto right_of = [size](int above) {
    int distance = ((above + 1) & -(above + 1)) / 2;
    while (std::int64_t{above} + distance >= size) distance /= 2;
    return distance > 0 ? above + distance : -1;
  };
  const auto left_of = [](int above) { return above % 2 == 0 ? -1 : above - ((above + 1) & -(above + 1)) / 2; };
  for (int here = top(size); here != node; ++depth) {
    parent = here;
    here = node < here ? left_of(here) : right_of(here);
  }
  left = left_of(node);
  right = right_of(node);
}

}  // namespace libdpm::comm
