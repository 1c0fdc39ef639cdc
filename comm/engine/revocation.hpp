#pragma once

#include <boost/container/flat_set.hpp>

#include "comm/engine/survivor_tree.hpp"

namespace libdpm::comm {

/// How word that a communicator is revoked reaches every survivor, as a state machine without I/O.
///
/// Each member tells its neighbours in the SurvivorTree, and later each new neighbour that an end gives it. That takes
/// one message for each member, over the links that the agreement after it needs anyway.
class Revocation {
 public:
  /// That member knows. Whether it was not known to.
  bool note_informed(int member) { return informed_.insert(member).second; }

  /// Whom to tell now.
  std::vector<int> advance(const SurvivorTree& tree) {
    std::vector<int> members = tree.neighbours();
    std::erase_if(members, [this](int member) { return !note_informed(member); });
    return members;
  }

 private:
  boost::container::flat_set<int> informed_;
};

}  // namespace libdpm::comm
