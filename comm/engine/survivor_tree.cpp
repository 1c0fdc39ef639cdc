#include "comm/engine/survivor_tree.hpp"

#include <algorithm>

namespace libdpm::comm {
namespace {

/// A member's descendants are the numbers that follow it, up to this one. Not for member 0.
int end_of_subtree(int member, int size) { return member + std::min(member & -member, size - member); }

}  // namespace

SurvivorTree::SurvivorTree(int self, int size, const MemberSet& ended) {
  if (const int root = ended.first_absent_from(0); root < self) {
    int ancestor = self & (self - 1);
    while (ancestor > root && ended.contains(ancestor)) ancestor &= ancestor - 1;
    parent = std::max(ancestor, root);
  }
  const int end = parent ? end_of_subtree(self, size) : size;
  for (int next = self + 1; (next = ended.first_absent_from(next)) < end; next = end_of_subtree(next, size)) {
    children.push_back(next);
  }
  std::ranges::reverse(children);
}

std::vector<int> SurvivorTree::neighbours() const {
  std::vector<int> members = children;
  if (parent) members.push_back(*parent);
  return members;
}

}  // namespace libdpm::comm
