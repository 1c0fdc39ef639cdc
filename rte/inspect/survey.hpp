#pragma once

// The user's jobs on this host, as their process managers and their own processes tell of them.

#include <map>

#include "rte/hosts/allocation.hpp"
#include "rte/inspect/reporter.hpp"

namespace libdpm::rte {

struct SeenRank {
  std::string host;
  /// Zero if it has not started, or is in a process namespace that this one cannot see into.
  int pid = 0;
  /// With argv[0].
  std::vector<std::string> command;
  /// Its manager waits for it to come through MPI_Init.
  bool is_starting = false;
  /// As waitpid gives it, once the rank has ended.
  std::optional<int> wait_status;
  /// It listens for questions but gave no answer, as when it is stopped.
  bool is_silent = false;
  ProcessReport report;
};

/// "starting", "running", "waiting", "not answering" or "ended"
std::string_view state_of(const SeenRank& rank);

struct SeenJob {
  /// Zero if nobody has told.
  int size = 0;
  /// The tree whose process manager started it, if one on this host did.
  std::optional<JobId> tree;
  std::optional<ProcessName> parent;
  bool is_parked = false;
  /// Of another launcher's job, only those on this host that have made a dynamic process call.
  std::map<int, SeenRank> ranks;
};

struct Survey {
  std::map<JobId, SeenJob> jobs;
  /// By tree.
  std::map<JobId, Account> slots;
  /// The trees whose managers gave no answer, so that their jobs may be missing.
  std::vector<JobId> silent_managers;
};

/// Asks all at once, and waits a few seconds at most.
Survey survey();

/// Asks the process managers alone.
Survey survey_managers();

/// Sends each rank that is known a signal. With none, it ends the job. Throws an Error if it can reach no rank.
void kill_job(JobId id, const SeenJob& job, std::optional<int> signal);

}  // namespace libdpm::rte
