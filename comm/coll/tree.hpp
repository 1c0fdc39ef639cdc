#pragma once

#include <boost/container/static_vector.hpp>

namespace libdpm::comm {

/// One rank's place in a binomial tree, made by halving the range of ranks. Unlike in a rotated one, every subtree is a
/// range of ranks whatever the root: blocks need no reordering, and operands keep their order.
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
  boost::container::static_vector<Range, 32> children;
};

/// One node's place in a binary tree whose nodes are numbered in order, from 0. Every even node is a leaf. -1 stands
/// for no node.
struct BinaryTree {
  BinaryTree(int node, int size);

  static int top(int size);

  int parent, left = -1, right = -1;
  /// Its distance from the top.
  int depth = 0;
};

}  // namespace libdpm::comm
