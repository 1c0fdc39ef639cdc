#pragma once

// MPI_Intercomm_create: two sides meet through their leaders, who already share a communicator.

#include <variant>

#include "comm/construct/side.hpp"

namespace libdpm::comm {

/// One leader's way to the other.
struct Bridge {
  /// Ours or the native MPI's.
  std::variant<CommunicatorPtr, MPI_Comm> communicator;
  int other_leader = 0;
  int tag = 0;

  /// Sends `ours`, and receives as many bytes as `theirs` holds.
  void swap(const Buffer& ours, const Buffer& theirs) const;
};

/// Collective over both sides. Only a leader has a bridge, and one whose arguments were bad has a problem instead.
/// If either side fails, so does the other. The engine is the one that the gathering was given.
CommunicatorPtr join_over_bridge(ProgressEngine* engine, Task<Side> gathering, int leader,
                                 const std::optional<Bridge>& bridge);

}  // namespace libdpm::comm
