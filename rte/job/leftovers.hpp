#pragma once

// What jobs leave in shared memory if they are killed. The process manager removes it, or its client if the manager
// is killed too.

#include <string>

#include "rte/base/process_name.hpp"

namespace libdpm::rte {

/// How the path of a job's folder begins, inside the manager's.
std::string job_folder_stem(const std::string& manager_folder, JobId job);

/// Removes a folder with all that is in it. If it is or holds a job's folder, what that job keeps elsewhere goes too.
void remove_with_leftovers(const std::string& folder);

}  // namespace libdpm::rte
