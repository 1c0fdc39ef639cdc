#include "rte/manager/folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "rte/base/error.hpp"

namespace libdpm::rte {

ScratchFolder::ScratchFolder(const std::string& stem) : path_(stem + "XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail_system(Failure::spawn, "make a folder at " + quote(stem));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace libdpm::rte
