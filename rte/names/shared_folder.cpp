#include "rte/names/shared_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "rte/base/text.hpp"

namespace libdpm::rte {

// The client drops what it has cached of a folder's entries when it learns that the folder has changed.
void refresh_path(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  const auto ask_server = [&] {
    struct statx attributes {};
    return statx(AT_FDCWD, folder.c_str(), AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_CTIME, &attributes) == 0;
  };
  if (ask_server() || folder.empty() || folder == path) return;
  refresh_path(folder);
  ask_server();
}

bool has_local_locks(int file) {
  struct stat status {};
  if (fstat(file, &status) != 0) return false;
  const std::string device = fmt::format("{}:{}", major(status.st_dev), minor(status.st_dev));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() > 2 && fields[2] == device) return mounts_with_local_locks(line);
  }
  return false;
}

bool mounts_with_local_locks(std::string_view line) {
  // The file system's own options come last. The first three are NFS's, and the fourth is Lustre's.
  return std::ranges::any_of(split(line.substr(line.rfind(' ') + 1), ','), [](std::string_view option) {
    return option == "nolock" || option == "local_lock=all" || option == "local_lock=posix" || option == "localflock";
  });
}

}  // namespace libdpm::rte
