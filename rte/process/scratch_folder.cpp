#include "rte/process/scratch_folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "rte/base/error.hpp"
#include "rte/job/leftovers.hpp"

namespace libdpm::rte {

ScratchFolder::ScratchFolder(const std::string& stem) : path_(stem + "XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail_system(Failure::spawn, "make a folder at " + quote(stem));
}

void ScratchFolder::require_room() const {
  constexpr std::uintmax_t least = 5 << 20;  // Open MPI wants room for one whole segment, which is just over 4 MiB
  std::error_code problem;
  const std::filesystem::space_info space = std::filesystem::space(path_, problem);
  // A tmpfs without a limit has a capacity of zero.
  if (problem || space.capacity == 0 || space.available >= least) return;
  fail(Failure::spawn, "{} is out of space: {} KiB are free, and a job needs {}", quote(path_), space.available >> 10,
       least >> 10);
}

ScratchFolder::~ScratchFolder() { remove_with_leftovers(path_); }

}  // namespace libdpm::rte
