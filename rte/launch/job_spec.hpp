#pragma once

#include <string>
#include <vector>

namespace libdpm::rte {

/// One program of a job, with every path resolved and checked.
struct ProgramSpec {
  std::string executable;
  /// With argv[0].
  std::vector<std::string> arguments;
  /// NAME=value, on top of the job's environment.
  std::vector<std::string> environment;
  std::string folder;
  /// The most processes wanted.
  int processes = 1;

  void serialize(auto& archive) { archive(executable, arguments, environment, folder, processes); }
};

/// All that a process manager needs to start a job.
struct JobSpec {
  std::vector<ProgramSpec> programs;
  /// The job runs on if its parent fails.
  bool detached = false;

  void serialize(auto& archive) { archive(programs, detached); }
};

}  // namespace libdpm::rte
