#pragma once

#include "rte/manager/starter.hpp"

namespace libdpm::rte {

/// Has the site's launcher, or an agent, start a shim for each rank, and runs the ranks through those.
/// It calls Job::all_started() when they have.
std::unique_ptr<Starter> make_remote_starter(Job& job);

}  // namespace libdpm::rte
