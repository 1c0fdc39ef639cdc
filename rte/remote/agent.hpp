#pragma once

namespace libdpm::rte {

/// Makes this process the agent that the environment's invitation asks for (see agent_protocol.hpp). Returns its exit
/// status when the manager hangs up or is gone; no shim outlives it.
int run_agent();

}  // namespace libdpm::rte
