#pragma once

// Reads the values of DPM_WRAPPER and DPM_DEBUG_RANKS.

#include <string>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// The words of a value of DPM_WRAPPER. Blanks part them, except inside single or double quotes. Nothing else is
/// special. Throws Error(Failure::spawn) for a quote that is not closed.
std::vector<std::string> wrapper_words(std::string_view command);

/// Whether a value of DPM_DEBUG_RANKS includes the rank. Throws Error(Failure::spawn) if it is malformed.
bool is_debugged(std::string_view ranks, int rank);

}  // namespace libdpm::rte
