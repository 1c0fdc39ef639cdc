#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace libdpm::rte {

/// Reads DPM_LOG, and sets how this process signs its lines. Call it before any thread starts.
void start_log(std::string author);

bool is_tracing();

/// Writes "libdpm: <author>: <line>" to standard error in one piece, whatever DPM_LOG says.
void report(std::string_view line);

void write_trace(fmt::string_view format, fmt::format_args arguments);

/// A line with the time of day, under DPM_LOG=debug.
template <class... Arguments>
void trace(fmt::format_string<Arguments...> line, Arguments&&... arguments) {
  if (is_tracing()) write_trace(line, fmt::make_format_args(arguments...));
}

}  // namespace libdpm::rte
