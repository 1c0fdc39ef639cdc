#pragma once

#include <variant>

#include "comm/coll/algorithms.hpp"
#include "comm/topology/cartesian.hpp"
#include "comm/topology/graph.hpp"

namespace libdpm::comm {

/// A communicator's topology as one rank sees it. Ranks are never reordered.
class Topology {
 public:
  Topology(Cartesian grid, int rank) : grid_neighbors_(grid.neighbors(rank)), kind_(std::move(grid)) {
    neighbors_ = {grid_neighbors_, grid_neighbors_, true};
  }
  Topology(Graph graph, int rank) : kind_(std::move(graph)) {
    neighbors_ = {as<Graph>()->neighbors(rank), as<Graph>()->neighbors(rank)};
  }
  explicit Topology(DistributedGraph graph) : kind_(std::move(graph)) {
    neighbors_ = {as<DistributedGraph>()->sources.ranks, as<DistributedGraph>()->destinations.ranks};
  }
  Topology(const Topology&) = delete;

  /// Null if it is of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind_);
  }

  const Neighbors& neighbors() const { return neighbors_; }

 private:
  std::vector<int> grid_neighbors_;
  std::variant<Cartesian, Graph, DistributedGraph> kind_;
  Neighbors neighbors_;
};

}  // namespace libdpm::comm
