#pragma once

// Finding the process manager of a tree of jobs, and starting it. Its socket's name is the lock: whoever binds it
// starts the manager and hands the socket over, and meanwhile others' connections wait in the kernel's queue.

#include <string>

#include "rte/base/descriptor.hpp"
#include "rte/base/process_name.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// The descriptor at which `dpm manage` finds its listening socket.
inline constexpr int manager_listener = 3;
/// What it exits with if it cannot fork.
inline constexpr int manager_out_of_processes = 75;

/// The name of every manager's socket of this user is this, and then its tree's id.
std::string manager_socket_prefix();

/// Empty if the tree has no manager. Throws an Error if another user holds the name.
Descriptor connect_to_manager(JobId tree);

/// To the manager that has started this rank: on another host, through its shim. Empty if that has gone.
Descriptor connect_to_own_manager(JobId tree);

/// To the manager that starts this process's children, if it runs. That is the one on this host, except that a
/// resilient rank always uses its own manager: so its replacements do not end with its host, and one manager knows all
/// of them.
Descriptor connect_for_spawning(JobId tree);

struct ManagerAddress {
  Descriptor socket;
  /// Nonzero if this call started the manager: a child that exits once the manager runs, for the caller to reap.
  pid_t starter = 0;
};

/// Connects, and first starts the manager, with this environment, if there is none.
ManagerAddress reach_manager(JobId tree, const Environment& environment);

}  // namespace libdpm::rte
