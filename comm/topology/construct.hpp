#pragma once

// Collective steps in making a communicator with a topology. See comm/construct/derive.hpp for the conventions.

#include "comm/construct/derive.hpp"
#include "comm/topology/graph.hpp"

namespace libdpm::comm {

/// The first `size` ranks, in their order.
CommunicatorPtr first_ranks(Communicator& original, int size, const Problem& problem);

struct Edge {
  int source;
  int destination;
  int weight;
};

/// Takes the edges that each rank declares to the ranks at their ends. They are in the order of their declarers.
DistributedGraph distribute_edges(Communicator& communicator, std::span<const Edge> declared, bool weighted);

}  // namespace libdpm::comm
