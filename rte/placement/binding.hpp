#pragma once

#include <sched.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "rte/job/layout.hpp"
#include "rte/placement/topology.hpp"

namespace libdpm::rte {

/// Where a rank runs within its host.
struct Binding {
  /// The processors to bind it to, by the system's numbers. Empty: it is not bound.
  std::vector<int> cpus;
  /// The value of PMIx's PMIX_LOCALITY_STRING, such as "SK0:L30:L20:L10:CR0:HT0-1:NM0". Empty if it is not bound.
  std::string locality;
};

/// How busy each processor is, by the system's number. A rank adds 1 in all, spread over its processors.
using CpuLoad = std::map<int, double>;

void add_load(CpuLoad& load, const std::vector<int>& cpus, double ranks);

/// Throws Error(Failure::spawn), blaming that info key, if the host has no such objects.
const std::vector<Cpus>& objects_of(const Topology& topology, Level level, std::string_view key);

/// Ascending numbers as "0-3,8".
std::string as_ranges(const std::vector<int>& numbers);

/// How many ranks a host can bind as the layout asks. Nothing if there is no limit.
std::optional<int> binding_capacity(const Topology& topology, const Layout& layout);

/// The bindings of a job's ranks on one host, in the order of their ranks. Of equal places, the one that other jobs
/// load least is taken. Throws Error(Failure::spawn) if the host cannot meet the layout.
std::vector<Binding> bind_ranks(const Topology& topology, const Layout& layout, int count, const CpuLoad& others = {});

/// Room for the 8,192 processors that Linux can run on.
using CpuMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

/// Confines the calling process to `cpus`. If that is empty, frees it of any binding that it has inherited, as far as
/// its control group allows. Safe between fork and exec. False, with errno set, if the system refuses.
bool apply_binding(const std::vector<int>& cpus);

}  // namespace libdpm::rte
