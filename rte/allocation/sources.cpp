#include "rte/allocation/sources.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>

#include "rte/allocation/first_launcher.hpp"
#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"
#include "rte/hosts/batch_formats.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/system/command_output.hpp"

namespace libdpm::rte {
namespace {

int threads_per_core() {
  std::string mask;
  std::getline(std::ifstream("/sys/devices/system/cpu/cpu0/topology/thread_siblings"), mask);
  int threads = 0;
  for (const std::string_view word : split(mask, ',')) {
    threads += std::popcount(parse_integer<std::uint32_t>(word, 16).value_or(0));
  }
  return std::max(threads, 1);
}

/// Batch systems keep a job's node file on its first host alone, while its name travels with the environment.
Allocation node_file(const std::string& path, std::vector<Host> (*parse)(std::string_view)) {
  if (::access(path.c_str(), F_OK) != 0) return {};
  return {.hosts = read_hosts(path, parse), .is_limit = false};
}

// A reader gets the value of its source's variable.

Allocation read_host_file(const std::string& path) {
  const std::vector<Host> hosts = read_hosts(path);
  if (hosts.empty()) fail(Failure::spawn, "{} names no host", quote(path));
  if (std::ranges::any_of(hosts, &Host::is_relative)) fail(Failure::spawn, "+n and +e belong in a spawn's keys");
  return {.hosts = merge_hosts(hosts)};
}

Allocation read_slurm(const std::string& names) {
  const std::string counts = text_in("SLURM_JOB_CPUS_PER_NODE");
  if (counts.empty()) return {};
  const LauncherOptions launcher = launcher_options();
  const int ranks = launcher.ranks > 0 ? launcher.ranks : number_in({"SLURM_STEP_NUM_TASKS"}).value_or(1);
  Allocation allocation = slurm_allocation(parse_slurm_hosts(names, counts),
                                           number_in({"SLURM_CPUS_PER_TASK"}).value_or(1), threads_per_core(), ranks);
  if (launcher.oversubscribe) allocation.is_limit = false;
  return allocation;
}

/// Flux keeps no file, and its commands take a tenth of a second, so they are asked once. A user's own instance, as
/// `flux batch` makes, is all theirs. In the site's, they have only their job.
Allocation read_flux(const std::string&) {
  static const std::optional<std::string> resources = []() -> std::optional<std::string> {
    const std::string owner = output_of({"flux", "getattr", "security.owner"}).value_or("");
    if (parse_integer<uid_t>(trim(owner)) == ::getuid()) return output_of({"flux", "resource", "R"});
    const std::string job = text_in("FLUX_JOB_ID");
    return job.empty() || job.starts_with('-') ? std::nullopt : output_of({"flux", "job", "info", job, "R"});
  }();
  return resources ? Allocation{.hosts = parse_flux_resources(*resources), .is_limit = false} : Allocation{};
}

Allocation read_node_file(const std::string& path) { return node_file(path, parse_node_file); }
Allocation read_grid_engine(const std::string& path) { return node_file(path, parse_pe_hostfile); }
Allocation read_lsf(const std::string& list) { return {.hosts = parse_lsf_hosts(list), .is_limit = false}; }

struct Source {
  /// The source applies if this is set.
  const char* variable;
  BatchSystem batch_system;
  std::string_view name;
  Allocation (*read)(const std::string& value);
};

/// Flux often runs inside another system's job, and Slurm can set PBS's variables for old scripts.
constexpr Source sources[]{
    {settings::host_file.name, BatchSystem::none, "the user", read_host_file},
    {"FLUX_URI", BatchSystem::flux, "Flux", read_flux},
    {"SLURM_JOB_NODELIST", BatchSystem::slurm, "Slurm", read_slurm},
    {"PBS_NODEFILE", BatchSystem::pbs, "PBS", read_node_file},
    {"LSB_MCPU_HOSTS", BatchSystem::lsf, "LSF", read_lsf},
    {"LSB_DJOB_HOSTFILE", BatchSystem::lsf, "LSF", read_node_file},
    {"PE_HOSTFILE", BatchSystem::grid_engine, "Grid Engine", read_grid_engine},
};

Allocation read_first_source(const LauncherOptions& launcher) {
  for (const Source& source : sources) {
    const std::string value = text_in(source.variable);
    try {
      Allocation allocation = value.empty() ? Allocation{} : source.read(value);
      allocation.source = fmt::format("{} ({})", source.name, source.variable);
      if (!allocation.hosts.empty()) return allocation;
    } catch (const Error& error) {
      fail(Failure::spawn, "{}: {}", source.variable, error.what());
    }
  }
  if (!launcher.problem.empty()) fail(Failure::spawn, "{}", launcher.problem);
  return {.hosts = launcher.hosts, .is_limit = false, .source = launcher.source};
}

/// srun reaches Slurm's nodes even from a Flux instance on them.
BatchSystem find_batch_system() {
  if (!text_in("SLURM_JOB_NODELIST").empty() && !text_in("SLURM_JOB_CPUS_PER_NODE").empty()) return BatchSystem::slurm;
  for (const Source& source : sources) {
    const bool applies = source.batch_system != BatchSystem::none && source.batch_system != BatchSystem::slurm;
    if (applies && !text_in(source.variable).empty()) return source.batch_system;
  }
  return BatchSystem::none;
}

/// Empty unless srun has started this process's job.
std::vector<Host> ranks_of_slurm_step(const LauncherOptions& launcher) {
  const std::string names = text_in("SLURM_STEP_NODELIST");
  const std::string counts = text_in("SLURM_STEP_TASKS_PER_NODE");
  if (launcher.local_ranks > 0 || names.empty() || counts.empty()) return {};
  try {
    return parse_slurm_hosts(names, counts);
  } catch (const Error& error) {
    fail(Failure::spawn, "SLURM_STEP_NODELIST: {}", error.what());
  }
}

/// srun says where a job's ranks are. mpiexec says only how many are here, and by default fills hosts in order.
void count_own_job(Allocation& allocation, const LauncherOptions& launcher) {
  std::vector<Host> known = ranks_of_slurm_step(launcher);
  if (known.empty()) known.push_back({.name = this_host_name(), .slots = std::max(launcher.local_ranks, 1)});
  Tally ranks;
  for (const Host& host : known) ranks[host_identity(host.name)] = host.slots;

  int elsewhere = launcher.local_ranks > 0 ? std::max(launcher.ranks - launcher.local_ranks, 0) : 0;
  allocation.has_other_requesters = !own_launch_environment() && (elsewhere > 0 || known.size() > 1);
  for (const Host& host : allocation.hosts) {
    const auto found = ranks.find(host_identity(host.name));
    allocation.taken.push_back(found != ranks.end() ? found->second : std::min(elsewhere, host.slots));
    if (found == ranks.end()) elsewhere -= allocation.taken.back();
  }
}

}  // namespace

Allocation slurm_allocation(std::vector<Host> processors, int processors_per_task, int threads_per_core, int ranks) {
  Allocation allocation{.hosts = processors};
  std::int64_t all_processors = 0;
  std::int64_t tasks = 0;
  for (Host& host : allocation.hosts) {
    all_processors += host.slots;
    tasks += host.slots = std::max(host.slots / processors_per_task, 1);
  }
  // Most jobs ask Slurm for just their own ranks, and get whole cores for them. Such an allocation says nothing about
  // children, who share it.
  const std::int64_t cores_per_task = (processors_per_task - 1) / threads_per_core + 1;
  allocation.is_limit = ranks < tasks && ranks * cores_per_task < (all_processors - 1) / threads_per_core + 1;
  // With no task to spare, as after `salloc -n 1 -c 4`, the further processors are what the children were meant for.
  if (ranks >= tasks) allocation.hosts = std::move(processors);
  return allocation;
}

Allocation find_allocation() {
  const LauncherOptions launcher = launcher_options();
  Allocation allocation = read_first_source(launcher);
  allocation.batch_system = find_batch_system();
  allocation.is_descendant = own_launch_environment().has_value();
  allocation.is_fallback = allocation.is_descendant && settings::host_file.text().empty();
  allocation.launcher_variables = launcher.variables;
  count_own_job(allocation, launcher);
  return allocation;
}

}  // namespace libdpm::rte
