#pragma once

#include <map>
#include <string>
#include <vector>

#include "rte/job/layout.hpp"

namespace libdpm::rte {

/// Processors by the system's numbers, in ascending order.
using Cpus = std::vector<int>;

/// A host's hardware, as far as its control group may use it.
struct Topology {
  /// The objects of each level that the host has, in hwloc's logical order.
  std::map<Level, std::vector<Cpus>> levels;
};

/// This host's topology, or the one that hwloc's synthetic description stands for ("package:2 core:4 pu:2").
/// Only the process manager may call it: it links hwloc.
Topology load_topology(const std::string& synthetic = "");

}  // namespace libdpm::rte
