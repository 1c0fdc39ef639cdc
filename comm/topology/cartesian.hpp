#pragma once

#include <span>
#include <vector>

namespace libdpm::comm {

/// A grid of ranks in row-major order. With no dimensions it has one rank. Bad arguments throw an Error.
class Cartesian {
 public:
  /// `available` is the size of the communicator that it is laid over.
  Cartesian(std::span<const int> dimensions, std::span<const int> periodic, int available);

  int size() const { return size_; }
  const std::vector<int>& dimensions() const { return dimensions_; }
  const std::vector<int>& periodic() const { return periodic_; }

  std::vector<int> coordinates_of(int rank) const;
  /// Coordinates in periodic dimensions wrap around.
  int rank_at(std::span<const int> coordinates) const;

  /// The rank that many steps away, or MPI_PROC_NULL beyond an edge.
  int neighbor(int rank, int dimension, long steps) const;
  /// The one below and the one above, for each dimension.
  std::vector<int> neighbors(int rank) const;

  /// The grid of the dimensions to keep, and which of those slices a rank is in.
  Cartesian slice(std::span<const int> keep) const;
  int slice_of(int rank, std::span<const int> keep) const;

 private:
  std::vector<int> dimensions_;
  std::vector<int> periodic_;
  int size_ = 1;
};

}  // namespace libdpm::comm
