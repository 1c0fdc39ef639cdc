#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rte/base/error.hpp"
#include "rte/base/process_name.hpp"

namespace libdpm::rte {

struct RankStatus {
  std::string host;
  int pid = 0;
  /// It has spoken to the process manager, as the native MPI_Init does first.
  bool joined = false;
  /// It has reached libdpm's part of MPI_Init.
  bool arrived = false;
  /// As waitpid gives it, once the rank has ended.
  std::optional<int> wait_status;

  void serialize(auto& archive) { archive(host, pid, joined, arrived, wait_status); }
};

/// What the process manager has told of a job so far.
struct JobStatus {
  /// All ranks have been started, and the next four fields are final.
  bool started = false;
  JobId id{};
  /// How many ranks each program got.
  std::vector<int> counts;
  /// False for programs that will never connect to their parent.
  bool connects_back = true;
  std::vector<RankStatus> ranks;
  /// The first cause for which the job could not start or was ended, naming the program and its status or signal.
  std::optional<Error> failure;
  /// What a launcher would exit with: the first abort's code or nonzero exit status, or 128 plus a signal's number.
  int exit_code = 0;
  /// No rank is left, and the job's slots are free.
  bool ended = false;

  void serialize(auto& archive) { archive(started, id, counts, connects_back, ranks, failure, exit_code, ended); }
};

/// Who holds up a job's start, as a clause: "ranks 2, 5-7 did not call MPI_Init". Ranks that only wait for those
/// are left out. Empty if all have arrived.
std::string describe_missing_ranks(const JobStatus& status);

/// What an errno value from fork or exec means.
std::string spawn_error_message(int error_number);

/// The status, or 128 plus the signal's number.
int exit_code_of(int wait_status);

/// "exited with status 3", or "was killed by signal 11 (SIGSEGV)".
std::string describe_wait_status(int wait_status);

}  // namespace libdpm::rte
