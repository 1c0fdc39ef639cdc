#pragma once

namespace libdpm::rte {

/// How many processes can usefully run in all. The first of these decides: MPIEXEC_UNIVERSE_SIZE, the parent's number,
/// the allocation's slots, the launcher's number, the processors that this process's control group may use.
/// `from_launcher` is for one that does not put its number in the environment. Never throws, and does not load hwloc.
int universe_size(int from_launcher = 0);

}  // namespace libdpm::rte
