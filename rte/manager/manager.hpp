#pragma once

#include "rte/base/descriptor.hpp"
#include "rte/base/process_name.hpp"

namespace libdpm::rte {

/// Makes this process the manager of a tree of jobs, and returns when it has neither clients nor jobs.
/// A connection must be waiting at the listening socket.
void manage(JobId tree, Descriptor listener);

}  // namespace libdpm::rte
