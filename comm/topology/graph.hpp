#pragma once

#include <span>
#include <vector>

namespace libdpm::comm {

/// A graph that every rank knows whole, in the form that MPI_Graph_create takes. Bad arguments throw an Error.
class Graph {
 public:
  /// `available` is the size of the communicator that it is laid over.
  Graph(std::span<const int> index, const int* edges, int available);

  int size() const { return static_cast<int>(index_.size()); }
  /// For each node, where its neighbours end in edges().
  const std::vector<int>& index() const { return index_; }
  const std::vector<int>& edges() const { return edges_; }

  std::span<const int> neighbors(int rank) const;

 private:
  std::vector<int> index_;
  std::vector<int> edges_;
};

/// The edges that enter or that leave one rank.
struct Adjacency {
  std::vector<int> ranks;
  std::vector<int> weights;

  /// `given_weights` is null for an unweighted graph. `size` is that of the communicator.
  static Adjacency checked(std::span<const int> given_ranks, const int* given_weights, int size);

  void add(int rank, int weight) {
    ranks.push_back(rank);
    weights.push_back(weight);
  }
};

/// One rank's part of a distributed graph.
struct DistributedGraph {
  Adjacency sources;
  Adjacency destinations;
  bool weighted = false;
};

}  // namespace libdpm::comm
