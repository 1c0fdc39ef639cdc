#include "rte/system/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

/// Holds NAME=value for each default that was added, separated by spaces.
constexpr const char* defaults_record = "DPM_BIRTH_DEFAULTS";

/// By name, or by prefix before a `*`. The first match decides, and a variable with none is inherited.
constexpr struct {
  std::string_view pattern;
  bool inherited;
} inheritance[]{
    {"DPM_BIRTH_*", false},
    // Open MPI: mpirun and MPI_Init set these parameters, and users set the others.
    {"OMPI_MCA_ess*", false},
    {"OMPI_MCA_orte_base_help_aggregate", true},
    {"OMPI_MCA_orte_default_hostfile", true},
    {"OMPI_MCA_orte_rsh_agent", true},
    {"OMPI_MCA_orte_*", false},
    {"OMPI_MCA_pmix", false},
    {"OMPI_MCA_initial_wdir", false},
    {"OMPI_MCA_num_procs", false},
    {"OMPI_MCA_cpu_type", false},
    {"OMPI_MCA_mpi_oversubscribe", false},
    {"OMPI_MCA_shmem_RUNTIME_QUERY_hint", false},
    {"OMPI_APP_CTX_NUM_PROCS", false},
    {"OMPI_ARGV", false},
    {"OMPI_COMMAND", false},
    {"OMPI_COMM_WORLD_*", false},
    {"OMPI_FILE_LOCATION", false},
    {"OMPI_FIRST_RANKS", false},
    {"OMPI_NUM_APP_CTX", false},
    {"OMPI_PARENT_PORT", false},
    {"OMPI_UNIVERSE_SIZE", false},
    {"OMPI_WORLD_*", false},
    {"PRTE_LAUNCHED", false},
    {"PMIX_MCA_*", true},
    {"PMIX_INSTALL_PREFIX", true},
    {"PMIX_PREFIX", true},
    {"PMIX_*", false},
    // MPICH and its kin.
    {"PMI_*", false},
    {"HYDI_*", false},
    {"MPI_LOCALNRANKS", false},
    {"MPI_LOCALRANKID", false},
    {"MPIRUN_*", false},
    // A Slurm task's own, not its allocation's.
    {"SLURM_PMI*", false},
    {"SLURM_PROCID", false},
    {"SLURM_LOCALID", false},
    {"SLURM_GTIDS", false},
    {"SLURM_TASK_PID", false},
    {"SLURM_CPU_BIND*", false},
    // A Flux task's. Open MPI 4's mpiexec crashes if it takes itself for one.
    {"FLUX_JOB_ID", false},
    {"FLUX_JOB_SIZE", false},
    {"FLUX_TASK_*", false},
    {"FLUX_PMI_*", false},
};

/// Slurm sets these for each node or step, as other batch systems do for GPUs. See srun(1) and gres.conf(5).
constexpr std::string_view node_variables[]{
    "CUDA_VISIBLE_DEVICES", "CUDA_MPS_*",         "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",     "GPU_DEVICE_ORDINAL", "SLINGSHOT_*",          "PALS_*",
    "SLURM_STEP*",          "SLURM_JOB_GPUS",     "SLURM_GPUS_ON_NODE",   "SLURM_SHARDS_ON_NODE",
    "SLURM_CPUS_ON_NODE",   "SLURM_MEM_BIND*",    "SLURM_NODEID",         "SLURM_TOPOLOGY_*",
    "SLURMD_NODENAME",
};

bool matches(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

bool is_inherited(std::string_view name) {
  for (const auto& [pattern, inherited] : inheritance) {
    if (matches(pattern, name)) return inherited;
  }
  return true;
}

Environment parse_defaults(std::string_view record) {
  Environment defaults;
  for (const std::string_view assignment : split(record, ' ')) assign(defaults, assignment);
  return defaults;
}

/// A default that the program has changed since is its own.
void remove_defaults(Environment& environment) {
  const auto record = environment.find(defaults_record);
  if (record == environment.end()) return;
  for (const auto& [name, value] : parse_defaults(record->second)) {
    if (const auto entry = environment.find(name); entry != environment.end() && entry->second == value)
      environment.erase(entry);
  }
}

/// Debian's packages add names such as libdpm-mpich.so.
bool is_libdpm(std::string_view entry) {
  const std::string name = std::filesystem::path(entry).filename();
  return name.starts_with("libdpm.so") || name.starts_with("libdpm-");
}

void remove_own_preload(Environment& environment) {
  auto preload = environment.extract("LD_PRELOAD");
  if (!preload) return;
  std::replace(preload.mapped().begin(), preload.mapped().end(), ' ', ':');
  for (const std::string_view entry : split(preload.mapped(), ':')) {
    if (!entry.empty() && !is_libdpm(entry)) add_preload(environment, std::string(entry));
  }
}

/// A child may have another working folder.
void anchor_paths(Environment& environment) {
  for (const Setting& setting : {settings::name_dir, settings::host_file, settings::other_library}) {
    const auto path = environment.find(setting.name);
    std::error_code ignored;  // the child will report what is wrong
    if (path != environment.end()) path->second = std::filesystem::absolute(path->second, ignored);
  }
}

std::vector<std::string> assignments(const Environment& environment) {
  std::vector<std::string> all;
  all.reserve(environment.size());
  for (const auto& [name, value] : environment) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

}  // namespace

void assign(Environment& environment, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals != std::string_view::npos)
    environment[std::string(assignment.substr(0, equals))] = assignment.substr(equals + 1);
}

std::string value_in(const Environment& environment, std::string_view name, std::string_view fallback) {
  const auto entry = environment.find(name);
  return entry == environment.end() || entry->second.empty() ? std::string(fallback) : entry->second;
}

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) assign(environment, *entry);
  return environment;
}

Environment inheritable_environment() {
  Environment environment = own_environment();
  remove_defaults(environment);
  remove_own_preload(environment);
  anchor_paths(environment);
  std::erase_if(environment, [](const auto& variable) { return !is_inherited(variable.first); });
  return environment;
}

void erase_matching(Environment& environment, std::span<const std::string_view> patterns) {
  std::erase_if(environment, [&](const auto& variable) {
    return std::ranges::any_of(patterns, [&](std::string_view pattern) { return matches(pattern, variable.first); });
  });
}

void erase_node_variables(Environment& environment, const std::vector<std::string>& chosen) {
  const Environment before = environment;
  erase_matching(environment, node_variables);
  for (const std::string& assignment : chosen) {
    if (const auto kept = before.find(assignment.substr(0, assignment.find('='))); kept != before.end())
      environment.insert(*kept);
  }
}

void add_defaults(Environment& environment, const Environment& defaults) {
  for (const auto& [name, value] : defaults) {
    if (environment.emplace(name, value).second) environment[defaults_record] += fmt::format("{}={} ", name, value);
  }
}

void replace_own_defaults(const Environment& defaults) {
  const char* record = std::getenv(defaults_record);
  Environment changes{{defaults_record, record != nullptr ? record : ""}};
  add_defaults(changes, defaults);
  for (const auto& [name, value] : changes) setenv(name.c_str(), value.c_str(), 1);
}

void withdraw_start_up_defaults() {
  const char* record = std::getenv(defaults_record);
  for (const auto& [name, value] : parse_defaults(record != nullptr ? record : "")) {
    if (name.starts_with("HWLOC_") || name.starts_with("UCX_")) unsetenv(name.c_str());
  }
}

void add_preload(Environment& environment, const std::string& library) {
  if (library.find_first_of(" :") != std::string::npos) {
    fail(Failure::spawn, "LD_PRELOAD cannot name {}: install libdpm at a path without spaces or colons",
         quote(library));
  }
  std::string& preload = environment["LD_PRELOAD"];
  preload += (preload.empty() ? "" : ":") + library;
}

StringArray::StringArray(std::vector<std::string> strings) : strings_(std::move(strings)) {
  for (std::string& text : strings_) pointers_.push_back(text.data());
  pointers_.push_back(nullptr);
}

StringArray::StringArray(const Environment& environment) : StringArray(assignments(environment)) {}

}  // namespace libdpm::rte
