#include <mpi.h>

#include "comm/coll/algorithms.hpp"

namespace libdpm::comm {

Schedule neighbor_exchange(const Neighbors& neighbors, Blocks send, Blocks receive) {
  Schedule schedule;
  const auto add = [&](Transfer::Direction direction, int rank, const Buffer& block) {
    if (rank != MPI_PROC_NULL) schedule.add(direction, false, rank, block);
  };
  for (std::size_t index = 0; index < receive.size(); ++index) {
    // In a ring of one or two, both neighbours are one rank. What it sends first goes down, and so comes from above.
    const std::size_t edge = neighbors.cartesian ? index ^ 1 : index;
    add(Transfer::Direction::receive, neighbors.sources[edge], receive[edge]);
  }
  for (std::size_t edge = 0; edge < send.size(); ++edge) {
    add(Transfer::Direction::send, neighbors.destinations[edge], send[edge]);
  }
  return schedule;
}

}  // namespace libdpm::comm
