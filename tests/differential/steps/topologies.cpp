// Topologies, their queries, and collectives among neighbours.

#include "differential/collective.hpp"

namespace {

// MPICH 5 gives a topology that leaves a rank out the group of the original.
#if defined(MPICH) && MPICH_NUMVERSION >= 50000000
constexpr int most_left_out = 0;
#else
constexpr int most_left_out = 1;
#endif

// What Open MPI 5 makes from a communicator with a topology claims that kind of topology, and queries then crash.
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
constexpr bool can_build_on_topologies = false;
#else
constexpr bool can_build_on_topologies = true;
#endif

struct Neighborhood {
  std::vector<int> sources, destinations;
};

Neighborhood inspect_grid(Trial& trial) {
  int rank = 0;
  CALL(MPI_Cartdim_get(trial.comm, &rank));
  std::vector<int> dimensions(rank + 1), periodic(rank + 1), coordinates(rank + 1), neighbors;
  CALL(MPI_Cart_get(trial.comm, rank, dimensions.data(), periodic.data(), coordinates.data()));
  for (const auto& values : {dimensions, periodic, coordinates}) trial.note("grid", values);
  CALL(MPI_Cart_coords(trial.comm, trial.dice.below(trial.size), rank, coordinates.data()));
  for (int index = 0; index < rank; ++index) {
    coordinates[index] += periodic[index] * trial.dice.between(-7, 7);
    int from = 0, to = 0;
    CALL(MPI_Cart_shift(trial.comm, index, trial.dice.between(-4, 4), &from, &to));
    trial.note("shift", std::vector{from, to});
    CALL(MPI_Cart_shift(trial.comm, index, 1, &from, &to));
    neighbors.insert(neighbors.end(), {from, to});
  }
  int found = 0;
  CALL(MPI_Cart_rank(trial.comm, coordinates.data(), &found));
  trial.note("rank at coordinates", found);
  return {neighbors, neighbors};
}

Neighborhood inspect_graph(Trial& trial) {
  int nodes = 0, edges = 0, degree = 0;
  CALL(MPI_Graphdims_get(trial.comm, &nodes, &edges));
  CALL(MPI_Graph_neighbors_count(trial.comm, trial.rank, &degree));
  std::vector<int> index(nodes), ends(edges + 1), neighbors(degree + 1);
  CALL(MPI_Graph_get(trial.comm, nodes, edges, index.data(), ends.data()));
  CALL(MPI_Graph_neighbors(trial.comm, trial.rank, degree, neighbors.data()));
  neighbors.pop_back();
  for (const auto& values : {index, ends, neighbors}) trial.note("graph", values);
  return {neighbors, neighbors};
}

Neighborhood inspect_distributed_graph(Trial& trial) {
  int in = 0, out = 0, weighted = 0;
  CALL(MPI_Dist_graph_neighbors_count(trial.comm, &in, &out, &weighted));
  trial.note("degrees, and whether weighted", std::vector{in, out, weighted});
  std::vector<int> sources(in + 1), destinations(out + 1), in_weights(in + 1), out_weights(out + 1);
  CALL(MPI_Dist_graph_neighbors(trial.comm, in, sources.data(), in_weights.data(), out, destinations.data(),
                                out_weights.data()));
  // The order of the edges is the implementation's choice.
  for (auto [ranks, weights] : {std::pair(sources, in_weights), std::pair(destinations, out_weights)}) {
    for (std::size_t edge = 0; edge < ranks.size(); ++edge) ranks[edge] += 100 * weighted * weights[edge];
    std::ranges::sort(ranks);
    trial.note("edges", ranks);
  }
  sources.pop_back();
  destinations.pop_back();
  return {sources, destinations};
}

void exchange_with(Trial& trial, const Neighborhood& around) {
  // MPIs disagree with the standard, and with each other, on which of two edges from one rank gets which block.
  const auto repeats = [&](int rank) { return rank != MPI_PROC_NULL && std::ranges::count(around.sources, rank) > 1; };
  int ambiguous = std::ranges::any_of(around.sources, repeats) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &ambiguous, 1, MPI_INT, MPI_LOR, trial.comm);
  const Matched data(trial);
  const int form = trial.dice.below(ambiguous != 0 ? 2 : 5);
  const std::vector<int> units = trial.dice.numbers(trial.size, form == 0 || form == 2 ? data.units : 0, data.units);
  const Varied to(data.out, around.destinations.size(), [&](int) { return units[trial.rank]; });
  const Varied from(data.in, around.sources.size(), [&](int edge) { return units[std::max(around.sources[edge], 0)]; });
  const int count = units[trial.rank] * data.out.per_unit;
  Region out = trial.region(data.out.type, to.total + count), in = trial.region(data.in.type, from.total);
  if (form == 0) {
    COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, out.base(), count, data.out.type, in.base(), data.in_count(),
               data.in.type);
  } else if (form == 1) {
    COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, out.base(), count, data.out.type, in.base(), from.counts,
               from.places, data.in.type);
  } else if (form == 2) {
    COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, out.base(), count, data.out.type, in.base(), data.in_count(),
               data.in.type);
  } else if (form == 3) {
    COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, out.base(), to.counts, to.places, data.out.type, in.base(),
               from.counts, from.places, data.in.type);
  } else {
    COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, out.base(), to.counts, to.addresses, to.types.data(), in.base(),
               from.counts, from.addresses, from.types.data());
  }
  trial.note("blocks", in);
}

/// Goes on with a new topology, after using it.
void explore(Trial& trial, MPI_Comm made, bool edges_are_ordered = true) {
  trial.continue_on(made);
  if (!can_build_on_topologies) trial.next = trial.comm;
  if (made == MPI_COMM_NULL) return;
  Trial inner = trial.on(made);
  int kind = MPI_UNDEFINED;
  MPI_Topo_test(made, &kind);
  trial.note("topology", kind);
  const auto inspect = kind == MPI_CART ? inspect_grid : kind == MPI_GRAPH ? inspect_graph : inspect_distributed_graph;
  const Neighborhood around = inspect(inner);
  if (edges_are_ordered) exchange_with(inner, around);
  if (!can_build_on_topologies) CALL(MPI_Comm_free(&made));
}

}  // namespace

STEP(grid, 3) {
  if (trial.inter) return;
  const int rank = trial.dice.between(1, 3);
  std::vector<int> dimensions(rank);
  MPI_Dims_create(trial.size - (trial.dice.one_in(4) && trial.size > 1 ? most_left_out : 0), rank, dimensions.data());
  const std::vector<int> periodic = trial.dice.numbers(rank, 0, 1);
  std::vector<int> keep = trial.dice.numbers(rank, 0, 1);
  keep[trial.dice.below(rank)] = 1;
  MPI_Comm made = MPI_COMM_NULL, slice = MPI_COMM_NULL;
  CALL(MPI_Cart_create(trial.comm, rank, dimensions.data(), periodic.data(), 0, &made));
  if (trial.dice.one_in(2) || made == MPI_COMM_NULL) return explore(trial, made);
  CALL(MPI_Cart_sub(made, keep.data(), &slice));
  CALL(MPI_Comm_free(&made));
  explore(trial, slice);
}

STEP(graph, 1) {
  if (trial.inter) return;
  const int nodes = trial.dice.between(std::max(1, trial.size - most_left_out), trial.size);
  const std::vector<int> linked = trial.dice.numbers(nodes * nodes, 0, 2);
  std::vector<int> index, edges;
  for (int node = 0; node < nodes; ++node) {
    for (const int other : trial.dice.permutation(nodes)) {
      if (linked[std::min(node, other) * nodes + std::max(node, other)] != 0) edges.push_back(other);
    }
    index.push_back(edges.size());
  }
  edges.push_back(0);
  MPI_Comm made = MPI_COMM_NULL;
  CALL(MPI_Graph_create(trial.comm, nodes, index.data(), edges.data(), 0, &made));
  explore(trial, made);
}

STEP(distributed_graph, 2) {
  if (trial.inter) return;
  const bool adjacent = trial.dice.one_in(2), weighted = trial.dice.one_in(2);
  // Adjacent: the edges that end here and that start here. Otherwise: both ends of the edges that this rank declares.
  std::vector<int> sources, destinations, in_weights, out_weights;
  for (const int edge : trial.dice.permutation(trial.size * trial.size)) {
    const int from = edge / trial.size, to = edge % trial.size, weight = trial.dice.below(9);
    const bool declares = trial.dice.below(trial.size) == trial.rank;
    if (trial.dice.one_in(2)) continue;
    if (adjacent ? to == trial.rank : declares) sources.push_back(from), in_weights.push_back(weight);
    if (adjacent ? from == trial.rank : declares) destinations.push_back(to), out_weights.push_back(weight);
  }
  const int in = sources.size(), out = destinations.size();
  for (auto* values : {&sources, &destinations, &in_weights, &out_weights}) values->push_back(0);
  const auto weights = [&](std::vector<int>& values) { return weighted ? values.data() : MPI_UNWEIGHTED; };
  MPI_Comm made = MPI_COMM_NULL;
  if (adjacent) {
    CALL(MPI_Dist_graph_create_adjacent(trial.comm, in, sources.data(), weights(in_weights), out, destinations.data(),
                                        weights(out_weights), MPI_INFO_NULL, 0, &made));
  } else {
    CALL(MPI_Dist_graph_create(trial.comm, in, sources.data(), std::vector(in + 1, 1).data(), destinations.data(),
                               weights(out_weights), MPI_INFO_NULL, 0, &made));
  }
  explore(trial, made, adjacent);
}
