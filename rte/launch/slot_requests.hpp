#pragma once

// What a rank, or its shim, asks the process manager about its children. Each call uses a connection of its own, and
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

/// The job of that rank is resilient, and has got this signal from its manager on another host. Answered by an empty
/// Listing.
struct SignalDependents {
  ProcessName parent;
  int number = 0;
  void serialize(auto& archive) { archive(parent, number); }
};

}  // namespace request

/// Frees the slots of jobs that have disconnected from `parent`, this process's job, though they may still run.
void release_slots(JobId parent, std::vector<JobId> children);

/// For the shim of a resilient rank: passes a signal on to the jobs that depend on `parent`, on this host's manager.
void signal_dependents(JobId tree, ProcessName parent, int number);

/// Slurm kills all that is in a step's control group once the step's own tasks have exited. In such a step, this makes
/// the process's exit wait until the jobs that descend from `job` have ended. Call it from MPI_Finalize.
void outlast_children_in_slurm_step(JobId job);

}  // namespace libdpm::rte
