#pragma once

// A latency and bandwidth model of a cluster, on which every rank's real schedule runs. No data move.

#include <functional>

#include "comm/coll/schedule.hpp"

namespace simulation {

/// Ranks are placed in blocks. Times are in seconds.
struct Machine {
  int hosts;
  int ranks_per_host;

  /// A host has one network interface. In each direction it carries one message at a time, for this long.
  double network_latency = 1.5e-6;
  double network_byte = 1 / 12.5e9;
  /// Within a host, a message occupies the cores at both ends, and the receiver's copies it.
  double local_overhead = 0.1e-6;
  double local_latency = 0.2e-6;
  /// For a core to copy or combine a byte while all the others do too.
  double core_byte = 1 / 5e9;

  int ranks() const { return hosts * ranks_per_host; }
};

/// Whether every host does what the first does, to the hosts at the same distances. Then only the first is run.
enum class Symmetry { none, rotation };

/// The time until the last rank is done. No message moves before both ends have started it. Throws if one never does.
double time_of(const Machine& machine, Symmetry symmetry,
               const std::function<libdpm::comm::Schedule(int rank)>& schedule_of);

}  // namespace simulation
