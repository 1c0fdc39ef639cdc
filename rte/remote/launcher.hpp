#pragma once

#include <optional>
#include <string>

#include "rte/launch/manager_protocol.hpp"
#include "rte/manager/process.hpp"
#include "rte/placement/ledger.hpp"

namespace libdpm::rte {

/// How to have the site's launcher start a shim for each rank, on that rank's host.
struct LauncherCall {
  /// Without its descriptors, and without the invitation in its environment.
  Command command;
  /// The variable in which that launcher gives each process its rank.
  std::string rank_variable;
};

/// srun in a Slurm allocation, else the mpiexec of the job's MPI. Writes the host files that it needs into `folder`.
/// Throws Error(Failure::spawn) if there is no such launcher, or it does not speak the job's protocol.
LauncherCall call_launcher(const JobOrder& order, const Placement& placement, const std::string& folder);

/// The wait status of a child of the launcher that has failed and that it has not reaped. Hydra takes no notice of a
/// remote shell that fails, and would wait for that host for ever.
std::optional<int> unnoticed_failure(pid_t launcher);

/// The gist of what a failed launcher has printed, on one line.
std::string gist_of(std::string_view output);

}  // namespace libdpm::rte
