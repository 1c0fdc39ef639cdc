#include "comm/window/place.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace libdpm::comm::rma {
namespace {

struct ExtentWalk {
  const PiecePool& pool;
  const std::function<void(Extent)>& visit;
  std::uint64_t bytes_left;

  void repeat(const Piece& piece, std::uint64_t base, std::int64_t count) {
    for (base += piece.offset; count > 0 && bytes_left > 0; --count, base += piece.stride) {
      for (const Piece& part : pool.parts_of(piece)) repeat(part, base, part.count);
      if (piece.has_parts()) continue;
      const std::uint64_t size = std::min<std::uint64_t>(piece.size, bytes_left);
      bytes_left -= size;
      visit({base, size});
    }
  }
};

}  // namespace

void for_each_extent(const Place& place, const std::function<void(Extent)>& visit) {
  if (place.is_contiguous()) return visit(place.extent());
  ExtentWalk{place.layout.pool(), visit, place.size}.repeat(place.layout.array(), place.address, INT64_MAX);
}

void Portion::gather(std::byte* out) const {
  for (const Extent& extent : extents) out = std::copy_n(extent.data(), extent.size, out);
}

void Portion::scatter(const std::byte* in) const {
  for (const Extent& extent : extents) {
    std::copy_n(in, extent.size, extent.data());
    in += extent.size;
  }
}

void split_into_portions(const Place& place, PortionLimits limits, const std::function<void(const Portion&)>& visit) {
  limits.size -= limits.size % limits.element_size;
  std::vector<Extent> extents;
  std::size_t position = 0;
  std::size_t size = 0;
  const auto hand_over = [&] {
    visit({extents, position, size});
    position += std::exchange(size, 0);
    extents.clear();
  };
  for_each_extent(place, [&](Extent rest) {
    while (rest.size > 0) {
      // The last free extent can only finish an element, since the next one might need two.
      const bool is_last = extents.size() + 1 >= limits.extents;
      const std::size_t begun = size % limits.element_size;
      if (is_last && begun == 0) {
        hand_over();
        continue;
      }
      const std::size_t share = std::min(rest.size, is_last ? limits.element_size - begun : limits.size - size);
      extents.push_back({rest.address, share});
      rest = {rest.address + share, rest.size - share};
      size += share;
      if (size == limits.size) hand_over();
    }
  });
  if (size > 0) hand_over();
}

}  // namespace libdpm::comm::rma
