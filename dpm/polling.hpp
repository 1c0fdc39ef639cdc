#pragma once

// A look for a message from a process that has finalized is no mistake: a program may well check for one that is
// optional. But a child that polls its parent for work, after the parent has finalized, would never end.

#include "comm/communicator/communicator.hpp"

namespace libdpm::dpm {

class ParentPolling {
 public:
  /// Call it before the program's first poll.
  void note_parents(const Group& parents) { parent_jobs_ = parents.jobs(); }

  /// The program has polled for a message from `source`, a member or comm::any, and all that could send it have
  /// finalized. True if they are its parents, and it has been doing so for too long.
  bool is_in_vain(const comm::Communicator& communicator, int source);

 private:
  std::vector<JobId> parent_jobs_;
  std::atomic<Deadline> end_of_patience_{never};
};

}  // namespace libdpm::dpm
