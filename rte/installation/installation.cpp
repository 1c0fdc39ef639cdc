#include "rte/installation/installation.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text_file.hpp"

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
constexpr const char* library_in_tree = "lib/libdpm.so";

MpiFamily native_family = MpiFamily::DPM_BUILT_FOR;
fs::path native_library;

}  // namespace

std::string_view to_string(MpiFamily mpi) { return mpi == MpiFamily::openmpi ? "openmpi" : "mpich"; }

std::string_view build_name() { return DPM_BUILD_NAME; }

MpiFamily built_for() { return native_family; }

std::string built_mpiexec() { return mpiexec_for(library_for(built_for())); }

void note_native_mpi(MpiFamily mpi, const char* library) {
  std::error_code ignored;  // it then counts as the build's own
  native_family = mpi;
  native_library = fs::canonical(library, ignored);
}

std::string foreign_prefix(const std::string& mpi_library, const std::string& library) {
  std::error_code ignored;
  if (mpi_library.empty() || fs::equivalent(mpi_library, record_of(library).mpi_library, ignored)) return {};
  fs::path folder = fs::canonical(mpi_library, ignored).parent_path();
  if (folder.filename() == "release") folder = folder.parent_path();  // Intel MPI's lib/release
  const fs::path prefix = folder.parent_path();
  return fs::exists(prefix / "bin/mpiexec", ignored) ? prefix : "";
}

std::string native_prefix() {
  static const std::string prefix = foreign_prefix(native_library, library_for(built_for()));
  return prefix;
}

BuildRecord record_of(const std::string& library) {
  BuildRecord record;
  const std::string text = read_text_file(fs::path(library).parent_path().parent_path() / "libexec/dpm/native-mpi");
  for_each_line(text, [&](std::string_view line) {
    const std::string_view value = line.substr(line.find('=') + 1);
    if (line.starts_with("library=")) record.mpi_library = value;
    if (line.starts_with("mpiexec=")) record.mpiexec = value;
    if (line.starts_with("family=")) record.mpi = value == "openmpi" ? MpiFamily::openmpi : MpiFamily::mpich;
  });
  return record;
}

std::string mpiexec_for(const std::string& library) { return record_of(library).mpiexec; }

std::string installation_folder() { return installation; }

std::string library_for(MpiFamily mpi) {
  if (mpi == built_for()) return installation / library_in_tree;
  fs::path library = settings::other_library.text();
  if (library.empty()) library = installation.parent_path() / to_string(mpi) / library_in_tree;
  std::error_code problem;
  const fs::path found = fs::canonical(library, problem);
  if (problem) {
    fail(Failure::spawn, "there is no libdpm for {} (set {}) at {}", to_string(mpi), settings::other_library.name,
         quote(library.native()));
  }
  return found;
}

}  // namespace libdpm::rte
