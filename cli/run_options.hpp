#pragma once

// The options of `dpm run`. They are mpiexec's, and most stand for an info key of MPI_Comm_spawn.

#include <span>
#include <string>
#include <vector>

#include "rte/keys/spawn_keys.hpp"

namespace libdpm::cli {

struct RunOption {
  /// As CLI11 takes them. A long name may also be given with one dash.
  const char* names;
  /// A word for each value, for the help. Empty for a switch.
  std::string_view values;
  const char* meaning;
  /// The info key that gets the value, or "true". Empty if `apply` does the work.
  std::string_view key;
  void (*apply)(rte::ProgramRequest& program, std::span<const std::string> values) = nullptr;

  int value_count() const;
  void apply_to(rte::ProgramRequest& program, std::span<const std::string> given) const;
};

std::span<const RunOption> run_options();

/// One program's part of the command line.
struct Segment {
  /// With two dashes before each long name.
  std::vector<std::string> options;
  std::vector<std::string> command;
};

/// Splits at each ":", and where the options end.
std::vector<Segment> split_segments(std::span<const std::string> words);

/// Applies the options that are for every program, whichever they came with.
void share_global_options(std::vector<rte::ProgramRequest>& programs);

/// Not a key of MPI_Comm_spawn, which ignores it.
inline constexpr const char* oversubscribe_key = "oversubscribe";

}  // namespace libdpm::cli
