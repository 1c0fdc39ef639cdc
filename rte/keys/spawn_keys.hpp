#pragma once

#include <span>
#include <string>
#include <vector>

#include "rte/base/info.hpp"
#include "rte/job/job_spec.hpp"

namespace libdpm::rte {

/// One program of a spawn, as the user gave it.
struct ProgramRequest {
  std::string command;
  /// Without argv[0].
  std::vector<std::string> arguments;
  int max_processes = 1;
  Info info;
};

/// Applies the info keys, and resolves commands and relative paths from the caller's working folder and environment.
/// Throws Error(Failure::spawn) for a program or folder that cannot be used, and names the key for a bad value or a
/// conflict. Whether there are slots for the job is the Ledger's to say.
JobSpec describe_job(std::span<const ProgramRequest> programs);

/// The table of keys in Markdown, as docs/spawn-keys.md holds it.
std::string spawn_keys_manual();

}  // namespace libdpm::rte
