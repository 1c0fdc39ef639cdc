#include "comm/io/view.hpp"

#include <algorithm>
#include <optional>

namespace libdpm::comm {
namespace {

struct Reach {
  std::int64_t first;
  std::int64_t end;
};

/// What `count` repeats of a piece touch. Nothing unless they go up all the way.
std::optional<Reach> ascending_reach(const PiecePool& pool, const Piece& piece, std::int64_t count) {
  std::optional<Reach> body;
  for (const Piece& part : pool.parts_of(piece)) {
    const std::optional<Reach> next = ascending_reach(pool, part, part.count);
    if (!next || (body && next->first < body->end)) return {};
    body = {body.value_or(*next).first, next->end};
  }
  const auto [first, end] = body.value_or(Reach{0, piece.size});
  if (count > 1 && piece.stride < end - first) return {};
  return Reach{piece.offset + first, piece.offset + (count - 1) * piece.stride + end};
}

}  // namespace

bool View::is_ascending() const {
  return layout_->size() == 0 || ascending_reach(layout_->pool(), layout_->array(), 2).has_value();
}

std::int64_t View::offset_of(std::int64_t position) const {
  std::int64_t offset = displacement_;
  for (const Piece* piece = &layout_->array();;) {
    offset += piece->offset + position / piece->size * piece->stride;
    position %= piece->size;
    if (!piece->has_parts()) return offset + position;
    const auto parts = layout_->pool().parts_of(*piece);
    piece = &*(std::ranges::upper_bound(parts, position, {}, &Piece::position) - 1);
    position -= piece->position;
  }
}

std::int64_t View::position_of(std::int64_t offset, std::int64_t first, std::int64_t end) const {
  while (first < end) {
    const std::int64_t middle = first + (end - first) / 2;
    if (offset_of(middle) < offset) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return end;
}

Buffer View::in_image(const std::byte* image, std::int64_t offset, std::int64_t first, std::int64_t end) const {
  if (first == end) return {};
  const Buffer stream(displaced(image, displacement_ - offset), end / layout_->size() + 1, *layout_);
  return stream.slice(first, end - first);
}

}  // namespace libdpm::comm
