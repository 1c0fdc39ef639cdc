#include "rte/placement/topology.hpp"

#include <hwloc.h>

#include <array>
#include <memory>

#include "rte/base/error.hpp"

namespace libdpm::rte {
namespace {

constexpr std::array<std::pair<Level, hwloc_obj_type_t>, 8> object_types{{
    {Level::hwthread, HWLOC_OBJ_PU},
    {Level::core, HWLOC_OBJ_CORE},
    {Level::l1cache, HWLOC_OBJ_L1CACHE},
    {Level::l2cache, HWLOC_OBJ_L2CACHE},
    {Level::l3cache, HWLOC_OBJ_L3CACHE},
    {Level::numa, HWLOC_OBJ_NUMANODE},
    {Level::package, HWLOC_OBJ_PACKAGE},
    {Level::node, HWLOC_OBJ_MACHINE},
}};

Cpus members_of(hwloc_const_cpuset_t set) {
  Cpus cpus;
  for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu)) cpus.push_back(cpu);
  return cpus;
}

}  // namespace

Topology load_topology(const std::string& synthetic) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) fail_system(Failure::spawn, "start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine, hwloc_topology_destroy);
  // The x86 component adds nothing that placement uses, and visits every processor, busy or not, to find it.
  hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if ((!synthetic.empty() && hwloc_topology_set_synthetic(machine, synthetic.c_str()) != 0) ||
      hwloc_topology_load(machine) != 0) {
    fail_system(Failure::spawn, "read this host's topology");
  }

  Topology topology;
  for (const auto& [level, type] : object_types) {
    for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_obj_by_type(machine, type, object)) != nullptr;) {
      // A control group can leave an object its memory but none of its processors.
      if (!hwloc_bitmap_iszero(object->cpuset)) topology.levels[level].push_back(members_of(object->cpuset));
    }
  }
  topology.levels.emplace(Level::core, topology.levels.at(Level::hwthread));  // some virtual machines show no cores
  return topology;
}

}  // namespace libdpm::rte
