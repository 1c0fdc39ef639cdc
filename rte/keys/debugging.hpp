#pragma once

// The settings with which a user debugs the children of a program that stays as it is.

#include <span>

#include "rte/keys/spawn_keys.hpp"

namespace libdpm::rte {

/// As describe_job, for the children of a spawn: DPM_OUTPUT applies, and the other settings are checked.
JobSpec describe_spawn(std::span<const ProgramRequest> programs);

}  // namespace libdpm::rte
