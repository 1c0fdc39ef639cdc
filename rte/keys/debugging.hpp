#pragma once

// The settings with which a user debugs the children of a program that stays as it is.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rte/keys/spawn_keys.hpp"

namespace libdpm::rte {

/// As describe_job, for the children of a spawn: DPM_OUTPUT applies, and the other settings are checked.
JobSpec describe_spawn(std::span<const ProgramRequest> programs);

/// The words of a value of DPM_WRAPPER. Blanks part them, except inside single or double quotes. Nothing else is
/// special. Throws Error(Failure::spawn) for a quote that is not closed.
std::vector<std::string> wrapper_words(std::string_view command);

/// Whether a value of DPM_DEBUG_RANKS includes the rank. Throws Error(Failure::spawn) if it is malformed.
bool is_debugged(std::string_view ranks, int rank);

}  // namespace libdpm::rte
