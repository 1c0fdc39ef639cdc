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
  /// It has reached libdpm's part of MPI_Init.
  bool arrived = false;
  /// As waitpid gives it, once the rank has ended.
  std::optional<int> wait_status;

  void serialize(auto& archive) { archive(host, pid, arrived, wait_status); }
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
  /// No rank is left, and the job's slots are free.
  bool ended = false;

  void serialize(auto& archive) { archive(started, id, counts, connects_back, ranks, failure, ended); }
};

}  // namespace libdpm::rte
