#pragma once

// What a rank asks its process manager when it lets go of its children. Each call uses a connection of its own, and
// waits for the answer. If the tree has no manager on this host, it does nothing.

#include <vector>

#include "rte/base/process_name.hpp"

namespace libdpm::rte {

namespace request {

/// Answered by an empty Listing.
struct Release {
  JobId parent{};
  std::vector<JobId> children;
  void serialize(auto& archive) { archive(parent, children); }
};

/// Answered by an empty Listing, once no job runs.
struct Outlast {
  void serialize(auto&) {}
};

}  // namespace request

/// Frees the slots of jobs that have disconnected from `parent`, this process's job, though they may still run.
void release_slots(JobId parent, std::vector<JobId> children);

/// Slurm kills all that is in a step's control group once the step's own tasks have exited. In such a step, this makes
/// the process's exit wait until the jobs that descend from `job` have ended. Call it from MPI_Finalize.
void outlast_children_in_slurm_step(JobId job);

}  // namespace libdpm::rte
