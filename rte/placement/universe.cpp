#include "rte/placement/universe.hpp"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <map>
#include <thread>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"
#include "rte/base/text_file.hpp"
#include "rte/launch/birth.hpp"
#include "rte/placement/binding.hpp"

namespace libdpm::rte {
namespace {

/// The first of these variables that holds a positive number.
std::optional<int> number_in(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* text = std::getenv(variable);
    const auto number = parse_integer<int>(trim(text == nullptr ? "" : text));
    if (number > 0) return number;
  }
  return {};
}

std::vector<Host> slurm_hosts(const char* names_variable, const char* counts_variable) {
  const char* names = std::getenv(names_variable);
  const char* counts = std::getenv(counts_variable);
  if (names == nullptr || counts == nullptr) return {};
  try {
    return parse_slurm_hosts(names, counts);
  } catch (const Error& error) {
    fail(Failure::spawn, "{} and {}: {}", names_variable, counts_variable, error.what());
  }
}

std::vector<Host> hosts_in(const std::string& path) {
  try {
    return merge_hosts(parse_host_file(read_text_file(path)));
  } catch (const Error& error) {
    fail(Failure::spawn, "{}: {}", settings::host_file.name, error.what());
  }
}

/// srun says where a job's ranks are. mpiexec says only how many are here, and by default fills hosts in order.
std::vector<int> slots_of_own_job(const std::vector<Host>& hosts) {
  const std::optional<int> here = number_in({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"});
  std::vector<Host> known;
  if (!here) known = slurm_hosts("SLURM_STEP_NODELIST", "SLURM_STEP_TASKS_PER_NODE");
  if (known.empty()) known.push_back({.name = this_host_name(), .slots = here.value_or(1)});
  std::map<std::string, int> ranks;
  for (const Host& host : known) ranks[host_identity(host.name)] = host.slots;

  int elsewhere = here ? std::max(number_in({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}).value_or(0) - *here, 0) : 0;
  std::vector<int> taken;
  for (const Host& host : hosts) {
    const auto found = ranks.find(host_identity(host.name));
    taken.push_back(found != ranks.end() ? found->second : std::min(elsewhere, host.slots));
    if (found == ranks.end()) elsewhere -= taken.back();
  }
  return taken;
}

/// The caller may be bound to one core. A thread that asks for all processors is granted its control group's.
int usable_processors() {
  int count = 1;
  std::thread([&] {
    CpuMask mask{};
    if (apply_binding({}) && ::sched_getaffinity(0, sizeof mask, mask.data()) == 0) {
      count = CPU_COUNT_S(sizeof mask, mask.data());
    }
  }).join();
  return count;
}

}  // namespace

Allocation find_allocation() {
  Allocation allocation;
  std::vector<Host> granted = slurm_hosts("SLURM_JOB_NODELIST", "SLURM_JOB_CPUS_PER_NODE");
  allocation.from_slurm = !granted.empty();
  for (Host& host : granted) host.slots = std::max(host.slots / number_in({"SLURM_CPUS_PER_TASK"}).value_or(1), 1);
  const std::string path = settings::host_file.text();
  allocation.hosts = path.empty() ? std::move(granted) : hosts_in(path);
  if (!allocation.hosts.empty()) allocation.taken = slots_of_own_job(allocation.hosts);
  return allocation;
}

int universe_size(int from_launcher) {
  if (const auto stated = number_in({"MPIEXEC_UNIVERSE_SIZE"})) return *stated;
  if (const auto& birth = own_birth()) return birth->universe_size;
  try {
    std::int64_t slots = 0;
    for (const Host& host : find_allocation().hosts) slots += host.slots;
    if (slots > 0) return static_cast<int>(std::min<std::int64_t>(slots, INT_MAX));
    // A launcher that knows nothing of the machine says 1.
    from_launcher = number_in({"OMPI_UNIVERSE_SIZE"}).value_or(from_launcher);
    return from_launcher > 1 ? from_launcher : usable_processors();
  } catch (const std::exception&) {
    return 1;  // a spawn will report what is wrong
  }
}

}  // namespace libdpm::rte
