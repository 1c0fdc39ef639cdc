#include "comm/topology/graph.hpp"

#include <algorithm>

#include "rte/base/error.hpp"

namespace libdpm::comm {
namespace {

void check_node(int rank, int size) {
  if (rank < 0 || rank >= size) fail(Failure::rank, "rank {} is not in the graph of {}", rank, size);
}

}  // namespace

Graph::Graph(std::span<const int> index, const int* edges, int available) : index_(index.begin(), index.end()) {
  if (size() > available) {
    fail(Failure::argument, "the graph has {} nodes, but the communicator only {} ranks", size(), available);
  }
  if (index.empty()) return;
  if (index.front() < 0 || !std::ranges::is_sorted(index)) {
    fail(Failure::argument, "the index must hold running totals of the nodes' degrees, but it decreases");
  }
  if (edges == nullptr && index.back() > 0) fail(Failure::argument, "the array of edges is null");
  edges_.assign(edges, edges + index.back());
  for (const int node : edges_) {
    if (node < 0 || node >= size()) fail(Failure::argument, "an edge leads to node {} of {}", node, size());
  }
}

std::span<const int> Graph::neighbors(int rank) const {
  check_node(rank, size());
  return {edges_.begin() + (rank == 0 ? 0 : index_[rank - 1]), edges_.begin() + index_[rank]};
}

Adjacency Adjacency::checked(std::span<const int> given_ranks, const int* given_weights, int size) {
  Adjacency adjacency;
  for (std::size_t edge = 0; edge < given_ranks.size(); ++edge) {
    const int weight = given_weights == nullptr ? 1 : given_weights[edge];
    check_node(given_ranks[edge], size);
    if (weight < 0) fail(Failure::argument, "an edge's weight is negative ({})", weight);
    adjacency.add(given_ranks[edge], weight);
  }
  return adjacency;
}

}  // namespace libdpm::comm
