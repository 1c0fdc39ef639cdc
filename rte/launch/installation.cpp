#include "rte/launch/installation.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

/// The library or program that this code is part of.
fs::path own_file() {
  Dl_info symbol{};
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_file), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::error_code ignored;  // whoever uses the path reports that nothing is there
  return fs::canonical(*object->l_name == '\0' ? "/proc/self/exe" : object->l_name, ignored);
}

/// Found at load time, since LD_PRELOAD may be relative and the program may change its folder.
const fs::path installation = own_file().parent_path().parent_path();

}  // namespace

std::string_view to_string(HostMpi mpi) { return mpi == HostMpi::openmpi ? "openmpi" : "mpich"; }

HostMpi built_for() { return HostMpi::DPM_BUILT_FOR; }

std::string_view built_mpiexec() { return DPM_BUILT_MPIEXEC; }

std::string mpiexec_for(const std::string& library) {
  // One step only: launchers go by the name that they are called by.
  const fs::path link = fs::path(library).parent_path().parent_path() / "libexec/dpm/mpiexec";
  std::error_code problem;
  const fs::path launcher = fs::read_symlink(link, problem);
  if (problem) fail(Failure::spawn, "cannot read the link {}: {}", quote(link.native()), problem.message());
  return launcher;
}

std::string installation_folder() { return installation; }

std::string library_for(HostMpi mpi) {
  if (mpi == built_for()) return installation / "lib" / DPM_LIBRARY_NAME;
  fs::path library = settings::other_library.text();
  if (library.empty()) library = installation.parent_path() / to_string(mpi) / "lib" / DPM_LIBRARY_NAME;
  std::error_code problem;
  const fs::path found = fs::canonical(library, problem);
  if (problem) {
    fail(Failure::spawn, "there is no libdpm for {} (set {}) at {}", to_string(mpi), settings::other_library.name,
         quote(library.native()));
  }
  return found;
}

}  // namespace libdpm::rte
