#pragma once

#include "rte/remote/shim_protocol.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// Makes this process the shim of one rank, as the environment's invitation says. Returns its exit status when the
/// manager has heard all, or is gone; the rank does not outlive it.
int run_shim();

/// What the rank gets: its parent's variables, except where the launcher's say who and where it is.
Environment shimmed_environment(const shim::Assignment& assignment, const Environment& from_launcher);

}  // namespace libdpm::rte
