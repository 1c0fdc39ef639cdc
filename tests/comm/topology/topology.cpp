#include "comm/topology/topology.hpp"

#include "support/errors.hpp"

using namespace libdpm;
using namespace libdpm::comm;
using Ints = std::vector<int>;

TEST_CASE("a grid is in row-major order, and wraps only where it is periodic") {
  const Cartesian grid(Ints{2, 3, 4}, Ints{0, 7, 0}, 30);
  CHECK(grid.size() == 24);
  CHECK(grid.coordinates_of(23) == Ints{1, 2, 3});
  CHECK(grid.rank_at(Ints{1, -1, 2}) == 22);
  CHECK(grid.neighbors(0) == Ints{MPI_PROC_NULL, 12, 8, 4, MPI_PROC_NULL, 1});
  CHECK(grid.slice(Ints{0, 1, 0}).periodic() == Ints{1});
  CHECK(grid.slice_of(22, Ints{0, 1, 0}) == 6);
  CHECK(grid.slice(Ints{0, 0, 0}).size() == 1);
  check_fails(Failure::argument, "not periodic", [&] { grid.rank_at(Ints{2, 0, 0}); });
  check_fails(Failure::rank, "not in the grid", [&] { grid.coordinates_of(24); });
  check_fails(Failure::dims, "direction", [&] { grid.neighbor(0, 3, 1); });
}

TEST_CASE("a graph gives each node its own edges") {
  const int edges[] = {1, 2, 0, 0};
  const Topology topology(Graph(Ints{2, 3, 4}, edges, 3), 1);
  CHECK(std::ranges::equal(topology.neighbors().sources, Ints{0}));
  CHECK(std::ranges::equal(topology.as<Graph>()->neighbors(0), Ints{1, 2}));
  CHECK(topology.as<Cartesian>() == nullptr);
}

TEST_CASE("a topology that does not fit is refused") {
  const int edges[] = {1, 2}, negative = -1;
  check_fails(Failure::argument, "larger", [] { Cartesian(Ints{65536, 65536}, Ints{0, 0}, 4); });
  check_fails(Failure::dims, "positive", [] { Cartesian(Ints{0}, Ints{0}, 4); });
  check_fails(Failure::argument, "only 1 ranks", [&] { Graph(Ints{1, 2}, edges, 1); });
  check_fails(Failure::argument, "decreases", [&] { Graph(Ints{2, 1}, edges, 2); });
  check_fails(Failure::argument, "node 2", [&] { Graph(Ints{1, 2}, edges, 2); });
  check_fails(Failure::rank, "rank 2", [] { Adjacency::checked(Ints{2}, nullptr, 2); });
  check_fails(Failure::argument, "weight", [&] { Adjacency::checked(Ints{1}, &negative, 2); });
}
