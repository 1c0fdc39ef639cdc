#pragma once

// What glibc 2.28, the oldest that libdpm supports, does not have yet. All of it can go once that is 2.36.

#include <spawn.h>

namespace libdpm::rte {

/// sigabbrev_np: "TERM" for SIGTERM, and null for a signal without a name.
const char* signal_abbreviation(int number);

/// close_range. It only makes system calls, so it may follow a vfork.
void close_descriptors(unsigned first, unsigned last);

/// posix_spawn_file_actions_addclosefrom_np
void add_closing_from(posix_spawn_file_actions_t& actions, int first);

/// pidfd_open: -1 on a kernel before 5.3.
int open_process_descriptor(pid_t process);

}  // namespace libdpm::rte
