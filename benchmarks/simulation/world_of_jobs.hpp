#pragma once

namespace simulation {

/// Frees a communicator of that many jobs of one rank, and prints what that takes. Whether it is within J log J.
bool free_world_of_jobs(int jobs);

}  // namespace simulation
