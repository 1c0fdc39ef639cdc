// Cartesian, graph and distributed graph topologies. Ranks keep their order, which the standard always allows.

#include "api/calls/constructors.hpp"
#include "api/entry/route.hpp"
#include "comm/topology/construct.hpp"
#include "comm/topology/topology.hpp"

namespace libdpm::api {
namespace {

using comm::Adjacency;
using comm::Cartesian;
using comm::DistributedGraph;
using comm::Graph;
using comm::Problem;
using comm::Topology;

/// An array of the caller's. It may be null if it is empty.
template <class Value>
std::span<Value> array(Value* values, std::int64_t length, const char* name) {
  if (length < 0) fail(Failure::argument, "the length of {} is negative ({})", name, length);
  if (length > 0) require(values, name);
  return {values, static_cast<std::size_t>(length)};
}

/// As many as there is room for.
void copy_out(std::span<const int> values, int* destination, int room, const char* name) {
  const std::span<int> filled = array(destination, std::min<std::int64_t>(room, std::ssize(values)), name);
  std::copy_n(values.begin(), filled.size(), filled.begin());
}

template <class Kind>
const Kind* find_topology(const Spanning& comm) {
  const auto& topology = comm.communicator().topology;
  return topology ? topology->template as<Kind>() : nullptr;
}

template <class Kind>
const Kind& require_topology(const Spanning& comm, const char* name) {
  const Kind* found = find_topology<Kind>(comm);
  if (found == nullptr) fail(Failure::topology, "the communicator has no {} topology", name);
  return *found;
}

const Cartesian& grid_of(const Spanning& comm) { return require_topology<Cartesian>(comm, "Cartesian"); }
const Graph& graph_of(const Spanning& comm) { return require_topology<Graph>(comm, "graph"); }
const DistributedGraph& distributed_graph_of(const Spanning& comm) {
  return require_topology<DistributedGraph>(comm, "distributed graph");
}

void topo_test(Spanning& comm, int* kind) {
  require(kind, "status") = find_topology<Cartesian>(comm)          ? MPI_CART
                            : find_topology<Graph>(comm)            ? MPI_GRAPH
                            : find_topology<DistributedGraph>(comm) ? MPI_DIST_GRAPH
                                                                    : int{MPI_UNDEFINED};
}

/// Lays a grid or a graph, which `read` checks and gives, over the first ranks.
void lay_over(Spanning& comm, MPI_Comm* result, auto read) {
  comm::Communicator& original = require_intra(comm);
  std::optional<decltype(read())> shape;
  construct(
      comm, result, [&] { shape = read(); },
      [&](const Problem& problem) {
        comm::CommunicatorPtr made = comm::first_ranks(original, shape ? shape->size() : 0, problem);
        if (made && shape) made->topology = std::make_shared<Topology>(std::move(*shape), made->rank());
        return made;
      });
}

void map_onto(const Spanning& comm, int size, int* result) {
  const int rank = comm.communicator().rank();
  require(result, "newrank") = rank < size ? rank : MPI_UNDEFINED;
}

// Grids.

Cartesian read_grid(const Spanning& comm, int count, const int* dimensions, const int* periodic) {
  if (count < 0) fail(Failure::dims, "the number of dimensions is negative ({})", count);
  return {array(dimensions, count, "dims"), array(periodic, count, "periods"), require_intra(comm).size()};
}

void cart_create(Spanning& comm, int count, const int* dimensions, const int* periodic, int /*reorder*/,
                 MPI_Comm* result) {
  lay_over(comm, result, [&] { return read_grid(comm, count, dimensions, periodic); });
}

void cart_map(Spanning& comm, int count, const int* dimensions, const int* periodic, int* result) {
  map_onto(comm, read_grid(comm, count, dimensions, periodic).size(), result);
}

void cart_sub(Spanning& comm, const int* remain, MPI_Comm* result) {
  const Cartesian& grid = grid_of(comm);
  const int rank = comm.communicator().rank();
  std::span<const int> keep;
  int slice = 0;
  const auto check = [&] {
    keep = array(remain, std::ssize(grid.dimensions()), "remain_dims");
    slice = grid.slice_of(rank, keep);
  };
  construct(comm, result, check, [&](const Problem& problem) {
    comm::CommunicatorPtr made = comm::split(comm.communicator(), slice, rank, problem);
    made->topology = std::make_shared<Topology>(grid.slice(keep), made->rank());
    return made;
  });
}

void cartdim_get(Spanning& comm, int* count) { require(count, "ndims") = grid_of(comm).dimensions().size(); }

void cart_coords(Spanning& comm, int rank, int room, int* coordinates) {
  copy_out(grid_of(comm).coordinates_of(rank), coordinates, room, "coords");
}

void cart_get(Spanning& comm, int room, int* dimensions, int* periodic, int* coordinates) {
  copy_out(grid_of(comm).dimensions(), dimensions, room, "dims");
  copy_out(grid_of(comm).periodic(), periodic, room, "periods");
  cart_coords(comm, comm.communicator().rank(), room, coordinates);
}

void cart_rank(Spanning& comm, const int* coordinates, int* rank) {
  const Cartesian& grid = grid_of(comm);
  require(rank, "rank") = grid.rank_at(array(coordinates, std::ssize(grid.dimensions()), "coords"));
}

void cart_shift(Spanning& comm, int direction, long steps, int* source, int* destination) {
  const int rank = comm.communicator().rank();
  require(source, "rank_source") = grid_of(comm).neighbor(rank, direction, -steps);
  require(destination, "rank_dest") = grid_of(comm).neighbor(rank, direction, steps);
}

// Graphs.

Graph read_graph(const Spanning& comm, int nodes, const int* index, const int* edges) {
  return {array(index, nodes, "index"), edges, require_intra(comm).size()};
}

void graph_create(Spanning& comm, int nodes, const int* index, const int* edges, int /*reorder*/, MPI_Comm* result) {
  lay_over(comm, result, [&] { return read_graph(comm, nodes, index, edges); });
}

void graph_map(Spanning& comm, int nodes, const int* index, const int* edges, int* result) {
  map_onto(comm, read_graph(comm, nodes, index, edges).size(), result);
}

void graphdims_get(Spanning& comm, int* nodes, int* edges) {
  require(nodes, "nnodes") = graph_of(comm).size();
  require(edges, "nedges") = graph_of(comm).edges().size();
}

void graph_get(Spanning& comm, int index_room, int edge_room, int* index, int* edges) {
  copy_out(graph_of(comm).index(), index, index_room, "index");
  copy_out(graph_of(comm).edges(), edges, edge_room, "edges");
}

void graph_neighbors_count(Spanning& comm, int rank, int* count) {
  require(count, "nneighbors") = graph_of(comm).neighbors(rank).size();
}

void graph_neighbors(Spanning& comm, int rank, int room, int* neighbors) {
  copy_out(graph_of(comm).neighbors(rank), neighbors, room, "neighbors");
}

// Distributed graphs.

Adjacency read_edges(const Spanning& comm, std::int64_t count, const int* ranks, const int* weights, const char* name) {
  if (count > 0 && (weights == nullptr || weights == MPI_WEIGHTS_EMPTY) && weights != MPI_UNWEIGHTED) {
    fail(Failure::argument, "there are {} {}, but no weights for them", count, name);
  }
  return Adjacency::checked(array(ranks, count, name), weights == MPI_UNWEIGHTED ? nullptr : weights,
                            comm.communicator().size());
}

/// `check` reads the arguments, and `graph_for` gives the caller's part of the graph on the new communicator.
void lay_distributed(Spanning& comm, MPI_Comm* result, auto check, auto graph_for) {
  comm::Communicator& original = require_intra(comm);
  construct(comm, result, check, [&](const Problem& problem) {
    comm::CommunicatorPtr made = comm::first_ranks(original, original.size(), problem);
    comm::succeed_together(original, [&] { made->topology = std::make_shared<Topology>(graph_for(*made)); });
    return made;
  });
}

void dist_graph_create_adjacent(Spanning& comm, int in_degree, const int* sources, const int* in_weights,
                                int out_degree, const int* destinations, const int* out_weights, MPI_Info /*hints*/,
                                int /*reorder*/, MPI_Comm* result) {
  DistributedGraph graph;
  const auto check = [&] {
    graph = {read_edges(comm, in_degree, sources, in_weights, "sources"),
             read_edges(comm, out_degree, destinations, out_weights, "destinations"),
             in_weights != MPI_UNWEIGHTED && out_weights != MPI_UNWEIGHTED};
  };
  lay_distributed(comm, result, check, [&](comm::Communicator&) { return std::move(graph); });
}

void dist_graph_create(Spanning& comm, int count, const int* sources, const int* degrees, const int* destinations,
                       const int* weights, MPI_Info /*hints*/, int /*reorder*/, MPI_Comm* result) {
  std::vector<comm::Edge> edges;
  const auto check = [&] {
    const Adjacency from = read_edges(comm, count, sources, MPI_UNWEIGHTED, "sources");
    std::int64_t total = 0;
    for (const int degree : array(degrees, count, "degrees")) {
      if (degree < 0) fail(Failure::argument, "a degree is negative ({})", degree);
      total += degree;
    }
    const Adjacency to = read_edges(comm, total, destinations, weights, "destinations");
    for (int node = 0; node < count; ++node) {
      for (int left = degrees[node]; left > 0; --left) {
        edges.push_back({from.ranks[node], to.ranks[edges.size()], to.weights[edges.size()]});
      }
    }
  };
  lay_distributed(comm, result, check, [&](comm::Communicator& made) {
    return comm::distribute_edges(made, edges, weights != MPI_UNWEIGHTED);
  });
}

void dist_graph_neighbors_count(Spanning& comm, int* in_degree, int* out_degree, int* weighted) {
  const DistributedGraph& graph = distributed_graph_of(comm);
  require(in_degree, "indegree") = graph.sources.ranks.size();
  require(out_degree, "outdegree") = graph.destinations.ranks.size();
  require(weighted, "weighted") = graph.weighted;
}

void dist_graph_neighbors(Spanning& comm, int in_room, int* sources, int* in_weights, int out_room, int* destinations,
                          int* out_weights) {
  const DistributedGraph& graph = distributed_graph_of(comm);
  const auto copy_edges = [&](const Adjacency& edges, int room, int* ranks, int* weights, const char* name) {
    copy_out(edges.ranks, ranks, room, name);
    if (!graph.weighted || weights == MPI_UNWEIGHTED || weights == MPI_WEIGHTS_EMPTY) return;
    copy_out(edges.weights, weights, room, "weights");
  };
  copy_edges(graph.sources, in_room, sources, in_weights, "sources");
  copy_edges(graph.destinations, out_room, destinations, out_weights, "destinations");
}

}  // namespace

DPM_ROUTE(MPI_Topo_test, 2, topo_test)

DPM_ROUTE(MPI_Cart_create, 6, cart_create)
DPM_ROUTE(MPI_Cart_map, 5, cart_map)
DPM_ROUTE(MPI_Cart_sub, 3, cart_sub)
DPM_ROUTE(MPI_Cartdim_get, 2, cartdim_get)
DPM_ROUTE(MPI_Cart_coords, 4, cart_coords)
DPM_ROUTE(MPI_Cart_get, 5, cart_get)
DPM_ROUTE(MPI_Cart_rank, 3, cart_rank)
DPM_ROUTE(MPI_Cart_shift, 5, cart_shift)

DPM_ROUTE(MPI_Graph_create, 6, graph_create)
DPM_ROUTE(MPI_Graph_map, 5, graph_map)
DPM_ROUTE(MPI_Graphdims_get, 3, graphdims_get)
DPM_ROUTE(MPI_Graph_get, 5, graph_get)
DPM_ROUTE(MPI_Graph_neighbors_count, 3, graph_neighbors_count)
DPM_ROUTE(MPI_Graph_neighbors, 4, graph_neighbors)

DPM_ROUTE(MPI_Dist_graph_create_adjacent, 10, dist_graph_create_adjacent)
DPM_ROUTE(MPI_Dist_graph_create, 9, dist_graph_create)
DPM_ROUTE(MPI_Dist_graph_neighbors_count, 4, dist_graph_neighbors_count)
DPM_ROUTE(MPI_Dist_graph_neighbors, 7, dist_graph_neighbors)

}  // namespace libdpm::api
