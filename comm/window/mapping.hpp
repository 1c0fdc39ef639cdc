#pragma once

#include <cstddef>
#include <utility>

#include "comm/window/members.hpp"

namespace libdpm::comm::rma {

std::size_t round_up_to_pages(std::size_t size);

/// Owns pages of memory, which begin as zeros.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : start_(std::exchange(other.start_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  static Mapping of_own(std::size_t size);

  /// The same memory in all members, which are on one host. It has no name, so it goes with the last of them however
  /// they end. Collective: all fail if one does.
  static Mapping shared_by(const Members& members, std::size_t size);

  std::byte* data() const { return start_; }

 private:
  Mapping(std::size_t size, int flags, int descriptor);

  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace libdpm::comm::rma
