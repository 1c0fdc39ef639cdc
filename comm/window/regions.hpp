#pragma once

#include <vector>

#include "comm/window/place.hpp"

namespace libdpm::comm::rma {

/// The memory that one rank has attached to a dynamic window.
class Regions {
 public:
  Regions() = default;
  /// Takes what list() gave.
  explicit Regions(std::vector<Extent> list) : list_(std::move(list)) {}

  /// Throws Error(Failure::rma_attach) if it overlaps another.
  void attach(Extent region);
  /// Throws Error(Failure::rma_range) unless one begins there.
  void detach(std::uint64_t address);

  /// Whether every byte is attached. The gaps of a datatype need not be.
  bool cover(const Place& place) const;

  /// By address.
  const std::vector<Extent>& list() const { return list_; }

 private:
  bool cover(Extent extent) const;

  std::vector<Extent> list_;
};

}  // namespace libdpm::comm::rma
