#pragma once

#include <optional>
#include <vector>

#include "comm/engine/member_set.hpp"

namespace libdpm::comm {

/// One member's place in a binomial tree that is mended around those that have ended.
///
/// A member's parent is its nearest ancestor that still runs. The lowest member that runs is the root, and adopts those
/// that have no ancestor left. So an end moves only the orphans, and the tree never gets deeper. Two members that know
/// of the same ends see the same tree.
struct SurvivorTree {
  SurvivorTree(int self, int size, const MemberSet& ended);

  /// The children, and then any parent.
  std::vector<int> neighbours() const;

  std::optional<int> parent;
  /// The one with the most descendants comes first, as a rule.
  std::vector<int> children;
};

}  // namespace libdpm::comm
