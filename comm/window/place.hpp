#pragma once

// The target's side of an access. The origin works out its addresses, so no datatype ever travels.

#include <functional>
#include <span>

#include "comm/data/layout.hpp"

namespace libdpm::comm::rma {

/// Adjacent bytes, in this process or another.
struct Extent {
  std::uint64_t address = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return address + size; }
  std::byte* data() const { return displaced(nullptr, static_cast<std::int64_t>(address)); }
  bool operator==(const Extent&) const = default;
};

inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// The first `size` bytes of `count` items at an address.
struct Place {
  std::uint64_t address;
  std::int64_t count;
  const Layout& layout;
  std::size_t size;

  bool is_contiguous() const { return layout.is_contiguous(count); }
  /// Of a contiguous place.
  Extent extent() const { return {address + layout.array().offset, size}; }
  /// The same, in this process.
  std::span<std::byte> bytes() const { return {extent().data(), size}; }
  /// All the items, if they are in this process.
  Buffer buffer() const { return {Extent{address}.data(), count, layout}; }
};

/// In the order of a message.
void for_each_extent(const Place& place, const std::function<void(Extent)>& visit);

/// A part of a place that one system call or one request can handle.
struct Portion {
  std::span<const Extent> extents;
  /// Which of the access's bytes they are.
  std::size_t position = 0;
  std::size_t size = 0;

  Buffer of(const Buffer& whole) const { return whole.slice(position, size); }

  // These two are for extents in this process.
  void gather(std::byte* out) const;
  void scatter(const std::byte* in) const;
};

struct PortionLimits {
  std::size_t size = 0;
  /// At least 2, since a pair such as MPI_SHORT_INT has a gap inside.
  std::size_t extents = 0;
  /// No portion ends inside an element of this many bytes.
  std::size_t element_size = 1;
};

void split_into_portions(const Place& place, PortionLimits limits, const std::function<void(const Portion&)>& visit);

void for_each_portion(const Place& place, const PortionLimits& limits, auto&& visit) {
  if (!place.is_contiguous() || place.size > limits.size) return split_into_portions(place, limits, std::ref(visit));
  const Extent only = place.extent();
  visit(Portion{{&only, 1}, 0, place.size});
}

}  // namespace libdpm::comm::rma
