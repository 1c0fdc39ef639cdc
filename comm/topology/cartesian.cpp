#include "comm/topology/cartesian.hpp"

#include <mpi.h>

#include "rte/base/error.hpp"

namespace libdpm::comm {
namespace {

int wrapped(long coordinate, int length) { return static_cast<int>((coordinate % length + length) % length); }

}  // namespace

Cartesian::Cartesian(std::span<const int> dimensions, std::span<const int> periodic, int available)
    : dimensions_(dimensions.begin(), dimensions.end()) {
  for (const int flag : periodic) periodic_.push_back(flag != 0 ? 1 : 0);
  for (const int length : dimensions) {
    if (length <= 0) fail(Failure::dims, "a dimension's length is {}, but must be positive", length);
    if (length > available / size_) {
      fail(Failure::argument, "the grid is larger than the communicator, which has {} ranks", available);
    }
    size_ *= length;
  }
}

std::vector<int> Cartesian::coordinates_of(int rank) const {
  if (rank < 0 || rank >= size_) fail(Failure::rank, "rank {} is not in the grid of {}", rank, size_);
  std::vector<int> coordinates(dimensions_.size());
  for (std::size_t index = coordinates.size(); index-- > 0; rank /= dimensions_[index]) {
    coordinates[index] = rank % dimensions_[index];
  }
  return coordinates;
}

int Cartesian::rank_at(std::span<const int> coordinates) const {
  int rank = 0;
  for (std::size_t index = 0; index < dimensions_.size(); ++index) {
    const int length = dimensions_[index], coordinate = wrapped(coordinates[index], length);
    if (periodic_[index] == 0 && coordinate != coordinates[index]) {
      fail(Failure::argument, "coordinate {} is outside dimension {}, which has length {} and is not periodic",
           coordinates[index], index, length);
    }
    rank = rank * length + coordinate;
  }
  return rank;
}

int Cartesian::neighbor(int rank, int dimension, long steps) const {
  if (dimension < 0 || dimension >= std::ssize(dimensions_)) {
    fail(Failure::dims, "the direction is {}, but the grid has {} dimensions", dimension, dimensions_.size());
  }
  std::vector<int> coordinates = coordinates_of(rank);
  const long reached = coordinates[dimension] + steps;
  coordinates[dimension] = wrapped(reached, dimensions_[dimension]);
  return periodic_[dimension] != 0 || coordinates[dimension] == reached ? rank_at(coordinates) : MPI_PROC_NULL;
}

std::vector<int> Cartesian::neighbors(int rank) const {
  std::vector<int> ranks;
  for (int dimension = 0; dimension < std::ssize(dimensions_); ++dimension) {
    ranks.insert(ranks.end(), {neighbor(rank, dimension, -1), neighbor(rank, dimension, 1)});
  }
  return ranks;
}

Cartesian Cartesian::slice(std::span<const int> keep) const {
  std::vector<int> dimensions, periodic;
  for (std::size_t index = 0; index < dimensions_.size(); ++index) {
    if (keep[index] == 0) continue;
    dimensions.push_back(dimensions_[index]);
    periodic.push_back(periodic_[index]);
  }
  return {dimensions, periodic, size_};
}

int Cartesian::slice_of(int rank, std::span<const int> keep) const {
  const std::vector<int> coordinates = coordinates_of(rank);
  int slice = 0;
  for (std::size_t index = 0; index < dimensions_.size(); ++index) {
    if (keep[index] == 0) slice = slice * dimensions_[index] + coordinates[index];
  }
  return slice;
}

}  // namespace libdpm::comm
