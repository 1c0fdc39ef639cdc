#pragma once

// What a folder on a network file system needs, for several hosts to see the same files and locks in it.

#include <string>
#include <string_view>

namespace libdpm::rte {

/// Makes the next look-up of this path go to the file server. NFS otherwise believes for up to a minute that a name
/// which was absent still is, and that one which was present has not been replaced.
void refresh_path(const std::string& path);

/// Whether other hosts may see this open file, but not the locks on it.
bool has_local_locks(int file);

/// The same for a line of /proc/self/mountinfo.
bool mounts_with_local_locks(std::string_view line);

}  // namespace libdpm::rte
