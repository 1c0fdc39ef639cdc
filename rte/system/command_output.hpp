#pragma once

#include <optional>
#include <string>
#include <vector>

namespace libdpm::rte {

/// Runs a command, such as a batch system's, from PATH, and returns what it has printed on standard output, and on
/// standard error too if asked. Nothing if it is missing, fails, or takes over ten seconds.
std::optional<std::string> output_of(const std::vector<std::string>& command, bool with_errors = false);

/// Whether a child ends within that many seconds. It is not reaped.
bool ends_within(int child, double seconds);

}  // namespace libdpm::rte
