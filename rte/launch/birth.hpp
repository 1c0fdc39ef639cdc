#pragma once

#include <optional>
#include <string>

#include "rte/base/process_name.hpp"

namespace libdpm::rte {

/// What a process manager tells a rank through its environment.
struct Birth {
  JobId job{};
  /// Started by a spawn, not by `dpm run`.
  bool has_parent = false;
  bool detached = false;
  /// The value of the spawn's `mpi_initial_errhandler` key in lower case, or empty.
  std::string initial_errhandler;
};

/// Reads this process's Birth, and removes it from the environment so that no program that this one runs takes it
/// for its own. Nothing if no process manager of ours started this process. Call it once, before the host's MPI_Init.
std::optional<Birth> take_birth();

}  // namespace libdpm::rte
