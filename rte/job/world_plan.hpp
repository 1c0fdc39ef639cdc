#pragma once

#include <string>
#include <vector>

#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// What the ranks of a resilient job must agree on to choose the algorithms of their collectives. MPI_Init waits for no
/// other rank, so they cannot vote on it, and get it from their process manager instead.
struct WorldPlan {
  /// A number for each rank's host. Empty if the placement is too irregular to fit in a variable.
  std::vector<int> hosts;
  /// A host has more of the job's ranks than processors.
  bool is_oversubscribed = false;
  /// The job's value of DPM_COLLECTIVES.
  std::string collectives;

  bool operator==(const WorldPlan&) const = default;
};

/// Block and cyclic placements take a few bytes for each host, whatever the number of ranks.
Environment to_variables(const WorldPlan& plan);

/// From those variables, for a job of that size. Throws an Error if they are malformed.
WorldPlan read_world_plan(const Environment& environment, int size);

}  // namespace libdpm::rte
