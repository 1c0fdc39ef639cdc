#pragma once

#include <optional>
#include <string>

#include "rte/base/info.hpp"
#include "rte/base/process_name.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// What a process manager tells a rank through its environment.
struct LaunchEnvironment {
  JobId job{};
  /// Started by a spawn, not by `dpm run`.
  bool has_parent = false;
  bool detached = false;
  /// The value of the spawn's `mpi_initial_errhandler` key in lower case, or empty.
  std::string initial_errhandler;
  /// The root of the tree of jobs, which names their process manager.
  JobId tree{};
  /// MPI_APPNUM and MPI_UNIVERSE_SIZE, which a launcher on other hosts does not know.
  int program = 0;
  int universe_size = 1;
  /// What the spawn has asked for, under the keys of MPI_INFO_ENV.
  Info request;
  /// Only in a resilient job, where the native MPI knows neither.
  int rank = 0;
  int size = 1;
};

/// Reads this process's LaunchEnvironment, and removes it from the environment so that no program that this one runs
/// takes it for its own. Nothing if no process manager of ours started this process. Call it once, before the host's
/// MPI_Init.
std::optional<LaunchEnvironment> take_launch_environment();

/// The variables from which take_launch_environment() reads it.
Environment to_variables(const LaunchEnvironment& launch);

/// What each rank of a resilient job gets on top of those.
Environment place_variables(int rank, int size);

/// Whether an environment has those variables, and whether they tell of a parent.
bool has_launch_environment(const Environment& environment);
bool has_parent(const Environment& environment);

/// What take_launch_environment() has returned.
const std::optional<LaunchEnvironment>& own_launch_environment();

/// Whether that tells of a resilient job.
bool is_resilient_rank();

/// The tree that take_launch_environment() found this process in.
std::optional<JobId> inherited_tree();

/// Names the socket of the shim that stands in for the manager beside a rank on another host.
inline constexpr const char* shim_socket_variable = "DPM_BIRTH_SHIM";

/// What take_launch_environment() found in that variable, or empty.
const std::string& inherited_shim_socket();

}  // namespace libdpm::rte
