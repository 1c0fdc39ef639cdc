#pragma once

#include <memory>
#include <vector>

#include "comm/construct/side.hpp"
#include "dpm/connect.hpp"
#include "rte/client/manager_client.hpp"
#include "rte/keys/spawn_keys.hpp"

namespace libdpm::dpm {

/// Known on every rank, whether the spawn succeeds or not.
struct SpawnCounts {
  /// For each program. Empty if the call failed before the root could say.
  std::vector<int> asked;
  std::vector<int> started;
};

struct Spawned {
  /// Null for programs that cannot connect back. If no process was started, its remote group is empty.
  comm::CommunicatorPtr children;
  /// At the root only.
  std::shared_ptr<rte::LaunchedJob> job;
  bool is_cancelled = false;
};

// The two steps of MPI_Comm_spawn_multiple. The programs and the cancellation count at the root only. What is passed by
// reference outlives the task.

comm::Task<comm::Side> gather_parents(comm::Task<comm::Side> gathering,
                                      const std::vector<rte::ProgramRequest>& programs, SpawnCounts& counts);
comm::Task<Spawned> spawn(Runtime& runtime, comm::Side side, int root, const std::vector<rte::ProgramRequest>& programs,
                          SpawnCounts& counts, Cancellation cancellation);

}  // namespace libdpm::dpm
