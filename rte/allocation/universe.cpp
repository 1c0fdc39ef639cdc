#include "rte/allocation/universe.hpp"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <thread>

#include "rte/allocation/first_launcher.hpp"
#include "rte/allocation/sources.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/placement/binding.hpp"

namespace libdpm::rte {
namespace {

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

int universe_size(int from_launcher) {
  if (const auto stated = number_in({"MPIEXEC_UNIVERSE_SIZE"})) return *stated;
  if (const auto& launch = own_launch_environment()) return launch->universe_size;
  try {
    const Allocation allocation = find_allocation();
    std::int64_t slots = 0;
    for (const Host& host : allocation.hosts) slots += host.slots;
    from_launcher = number_in({"OMPI_UNIVERSE_SIZE"}).value_or(from_launcher);
    // A launcher knows its own hosts best.
    if (from_launcher > 1 && allocation.source == launcher_options().source) return from_launcher;
    // Those who know nothing of the machine say 1, unless they are there to set a limit.
    const bool is_binding = allocation.is_limit || allocation.batch_system == BatchSystem::slurm;
    if (slots > (is_binding ? 0 : 1)) return static_cast<int>(std::min<std::int64_t>(slots, INT_MAX));
    return from_launcher > 1 ? from_launcher : usable_processors();
  } catch (const std::exception&) {
    return 1;  // a spawn will report what is wrong
  }
}

}  // namespace libdpm::rte
