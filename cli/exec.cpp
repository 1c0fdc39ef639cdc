// dpm exec and dpm which: the build of libdpm for one command.

#include <unistd.h>

#include "cli/commands.hpp"
#include "rte/base/error.hpp"
#include "rte/installation/build_choice.hpp"
#include "rte/installation/installation.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::cli {
namespace {

std::optional<rte::Build> build_for(const std::vector<std::string>& command) {
  return rte::build_for({.arguments = command, .folder = "."});
}

/// All builds if the command does not show its MPI: the loaders of those that do not fit then step aside. This build's
/// comes last, and is the one to complain if none fits.
std::vector<std::string> libraries_for(const std::vector<std::string>& command) {
  std::vector<std::string> builds = rte::installed_builds();
  if (builds.size() == 1) return builds;
  if (const auto build = build_for(command)) return {build->library.empty() ? builds.front() : build->library};
  std::rotate(builds.begin(), builds.begin() + 1, builds.end());
  return builds;
}

}  // namespace

int exec(const std::vector<std::string>& command) {
  rte::Environment preload;
  if (const char* present = std::getenv("LD_PRELOAD")) preload["LD_PRELOAD"] = present;
  for (const std::string& library : libraries_for(command)) rte::add_preload(preload, library);
  setenv("LD_PRELOAD", preload["LD_PRELOAD"].c_str(), 1);
  execvp(command.front().c_str(), rte::StringArray(command).get());
  const int problem = errno;
  fmt::print(stderr, "dpm: cannot run {}: {}\n", quote(command.front()), system_message(problem));
  return problem == ENOENT ? not_found : cannot_run;
}

int which(const std::vector<std::string>& command) {
  if (command.front().find('/') != std::string::npos && access(command.front().c_str(), R_OK) != 0)
    fail_system(Failure::other, "read " + quote(command.front()));
  const std::optional<rte::Build> build = build_for(command);
  if (build && build->library.empty()) fail(Failure::other, "no installed build fits: {}", build->misfit);
  fmt::print("{}\n", build ? build->library : rte::library_for(rte::built_for()));
  return 0;
}

}  // namespace libdpm::cli
