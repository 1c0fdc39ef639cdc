#pragma once

#include <optional>
#include <string>

#include "rte/base/process_name.hpp"
#include "rte/launch/environment.hpp"

namespace libdpm::rte {

/// What a process manager tells a rank through its environment.
struct Birth {
  JobId job{};
  /// Started by a spawn, not by `dpm run`.
  bool has_parent = false;
  bool detached = false;
  /// The value of the spawn's `mpi_initial_errhandler` key in lower case, or empty.
  std::string initial_errhandler;
  /// The root of the tree of jobs, which names their process manager.
  JobId tree{};
};

/// Reads this process's Birth, and removes it from the environment so that no program that this one runs takes it
/// for its own. Nothing if no process manager of ours started this process. Call it once, before the host's MPI_Init.
std::optional<Birth> take_birth();

/// The variables from which take_birth() reads it.
Environment to_variables(const Birth& birth);

/// The tree that take_birth() found this process in.
std::optional<JobId> inherited_tree();

}  // namespace libdpm::rte
