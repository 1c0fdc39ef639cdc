#include "rte/keys/command.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "rte/keys/key_values.hpp"

namespace libdpm::rte {
namespace {

/// 0 if the file can be run, else what exec would fail with.
int obstacle_to_running(const std::string& path) {
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) return errno == ENOTDIR ? ENOENT : errno;
  if (S_ISDIR(facts.st_mode)) return EISDIR;
  return S_ISREG(facts.st_mode) && ::access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

std::vector<std::string> candidates_for(const ProgramSpec& program, std::vector<std::string> folders) {
  const std::string& command = program.arguments.at(0);
  if (command.starts_with('/')) return {command};
  folders.push_back(program.folder);
  folders.emplace_back(".");
  if (command.find('/') == std::string::npos) {
    const std::string path = variable_for(program, "PATH");
    for (const std::string_view folder : split(path.empty() ? std::string_view("/usr/bin:/bin") : path, ':')) {
      if (!folder.empty()) folders.emplace_back(folder);
    }
  }
  for (std::string& folder : folders) folder += "/" + command.substr(command.starts_with("./") ? 2 : 0);
  return folders;
}

}  // namespace

std::string variable_for(const ProgramSpec& program, const char* name) {
  const std::string start = fmt::format("{}=", name);
  for (auto entry = program.environment.rbegin(); entry != program.environment.rend(); ++entry) {
    if (entry->starts_with(start)) return entry->substr(start.size());
  }
  const char* inherited = std::getenv(name);
  return inherited == nullptr ? "" : inherited;
}

std::string find_executable(const ProgramSpec& program, const std::vector<std::string>& first) {
  int reason = ENOENT;
  for (const std::string& candidate : candidates_for(program, first)) {
    const int obstacle = obstacle_to_running(candidate);
    if (obstacle == 0) return key_values::absolute_path(candidate);
    if (reason == ENOENT) reason = obstacle;
  }
  fail(Failure::spawn, "cannot run {}: {}", quote(program.arguments.at(0)), system_message(reason));
}

void check_folder(const std::string& folder) {
  if (::access((folder + "/.").c_str(), X_OK) != 0) {
    fail_system(Failure::spawn, fmt::format("enter the folder {} (wdir)", quote(folder)));
  }
}

}  // namespace libdpm::rte
