#pragma once

#include <string>

#include "rte/process/process.hpp"

namespace libdpm::rte {

class Job;

/// How to have the site's launcher start libdpm's own program on other hosts.
struct LauncherCall {
  /// Without its descriptors, and without the invitation in its environment.
  Command command;
  /// The variable in which that launcher gives each process its rank.
  std::string rank_variable;
  /// What the ranks must get in place of settings that are for this call alone, and that the launcher passes on.
  Environment restored;
};

enum class Launched {
  /// One for each rank, on that rank's host. The launcher serves their MPI_Init.
  shims,
  /// One, on one of the job's hosts.
  agent,
};

/// srun in a Slurm allocation, else the mpiexec of the job's MPI. Writes the files that it needs into `folder`.
/// `agents_host` indexes Placement::hosts. Throws Error(Failure::spawn) if there is no such launcher, or it does not
/// speak the job's protocol.
LauncherCall call_launcher(const Job& job, Launched launched, const std::string& folder, int agents_host = 0);

}  // namespace libdpm::rte
