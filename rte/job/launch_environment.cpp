#include "rte/job/launch_environment.hpp"

#include <unistd.h>

#include <cstdlib>

#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

constexpr const char* job_variable = "DPM_BIRTH_JOB";
constexpr const char* tree_variable = "DPM_BIRTH_TREE";
/// "none", "attached" or "detached"
constexpr const char* parent_variable = "DPM_BIRTH_PARENT";
constexpr const char* errhandler_variable = "DPM_BIRTH_ERRHANDLER";
constexpr const char* program_variable = "DPM_BIRTH_PROGRAM";
constexpr const char* universe_variable = "DPM_BIRTH_UNIVERSE";
constexpr const char* rank_variable = "DPM_BIRTH_WORLD_RANK";
constexpr const char* size_variable = "DPM_BIRTH_WORLD_SIZE";
/// Followed by a key.
constexpr std::string_view request_prefix = "DPM_BIRTH_INFO_";

std::optional<LaunchEnvironment> launch_environment_of_this_process;
std::string shim_of_this_process;

std::string take_variable(const char* name) {
  const char* found = std::getenv(name);
  if (found == nullptr) return {};
  std::string value = found;
  unsetenv(name);
  return value;
}

Info take_request() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(request_prefix)) assign(environment, *entry);
  }
  Info request;
  for (const auto& [name, value] : environment)
    request[name.substr(request_prefix.size())] = take_variable(name.c_str());
  return request;
}

}  // namespace

std::optional<LaunchEnvironment> take_launch_environment() {
  const auto job = parse_integer<std::uint64_t>(take_variable(job_variable), 16);
  const auto tree = parse_integer<std::uint64_t>(take_variable(tree_variable), 16);
  const std::string parent = take_variable(parent_variable);
  std::string errhandler = take_variable(errhandler_variable);
  const int program = parse_integer<int>(take_variable(program_variable)).value_or(0);
  const int universe_size = parse_integer<int>(take_variable(universe_variable)).value_or(1);
  const int rank = parse_integer<int>(take_variable(rank_variable)).value_or(0);
  const int size = parse_integer<int>(take_variable(size_variable)).value_or(1);
  shim_of_this_process = take_variable(shim_socket_variable);
  launch_environment_of_this_process.reset();
  if (!job || !tree) return {};
  return launch_environment_of_this_process =
             LaunchEnvironment{.job = JobId{*job},
                               .has_parent = parent == "attached" || parent == "detached",
                               .detached = parent == "detached",
                               .initial_errhandler = std::move(errhandler),
                               .tree = JobId{*tree},
                               .program = program,
                               .universe_size = universe_size,
                               .request = take_request(),
                               .rank = rank,
                               .size = size};
}

Environment to_variables(const LaunchEnvironment& launch) {
  Environment variables{{job_variable, to_string(launch.job)},
                        {tree_variable, to_string(launch.tree)},
                        {parent_variable, !launch.has_parent ? "none"
                                          : launch.detached  ? "detached"
                                                             : "attached"},
                        {errhandler_variable, launch.initial_errhandler},
                        {program_variable, std::to_string(launch.program)},
                        {universe_variable, std::to_string(launch.universe_size)}};
  for (const auto& [key, value] : launch.request) variables[std::string(request_prefix) + key] = value;
  return variables;
}

Environment place_variables(int rank, int size) {
  return {{rank_variable, std::to_string(rank)}, {size_variable, std::to_string(size)}};
}

bool has_launch_environment(const Environment& environment) { return environment.contains(job_variable); }

bool has_parent(const Environment& environment) {
  const auto parent = environment.find(parent_variable);
  return parent != environment.end() && parent->second != "none";
}

const std::optional<LaunchEnvironment>& own_launch_environment() { return launch_environment_of_this_process; }

bool is_resilient_rank() {
  return launch_environment_of_this_process && is_resilient(launch_environment_of_this_process->job);
}

std::optional<JobId> inherited_tree() {
  return launch_environment_of_this_process ? std::optional(launch_environment_of_this_process->tree) : std::nullopt;
}

const std::string& inherited_shim_socket() { return shim_of_this_process; }

}  // namespace libdpm::rte
