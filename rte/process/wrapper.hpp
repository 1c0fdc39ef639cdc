#pragma once

#include "rte/process/process.hpp"

namespace libdpm::rte {

/// Puts the DPM_WRAPPER of a spawned rank's environment before its command. Call it on the host where the rank runs.
/// Throws Error(Failure::spawn) if that host has no such program.
void wrap(Command& command, int rank);

}  // namespace libdpm::rte
