#include "comm/data/piece.hpp"

namespace libdpm::comm {
namespace {

/// Makes `last` cover `next` too, if one piece can describe both.
bool absorb(Piece& last, const Piece& next) {
  if (last.is_run() && next.is_run() && last.offset + last.size == next.offset) {
    last.size += next.size;
    return true;
  }
  const bool same_body =
      last.size == next.size && last.first_part == next.first_part && last.part_count == next.part_count;
  if (!same_body || next.count != 1) return false;
  if (last.count == 1) last.stride = next.offset - last.offset;
  if (last.offset + last.count * last.stride != next.offset) return false;
  ++last.count;
  return true;
}

}  // namespace

Piece PiecePool::repeat(const Piece& body, std::int64_t count, std::int64_t stride) {
  if (count == 0 || body.total() == 0) return {};
  if (count == 1) return body;
  if (body.is_run() && body.size == stride) return Piece::run(body.offset, count * body.size);
  Piece loop = repeat_forever(body, stride);
  loop.count = count * (body.total() / loop.size);
  return loop;
}

Piece PiecePool::repeat_forever(const Piece& body, std::int64_t stride) {
  if (body.count > 1 && body.count * body.stride == stride) return body;
  Piece loop = body;
  if (body.count > 1) {
    pieces_.push_back(body);
    loop = enclose(pieces_.size() - 1);
  }
  loop.stride = stride;
  return loop;
}

Piece PiecePool::sequence(std::span<const Piece> parts) {
  const std::size_t first = pieces_.size();
  for (const Piece& part : parts) {
    if (part.total() == 0) continue;
    if (pieces_.size() == first || !absorb(pieces_.back(), part)) pieces_.push_back(part);
  }
  if (pieces_.size() == first) return {};
  if (pieces_.size() > first + 1) return enclose(first);
  const Piece only = pieces_.back();
  pieces_.pop_back();
  return only;
}

Piece PiecePool::enclose(std::size_t first) {
  Piece whole{.first_part = static_cast<std::uint32_t>(first),
              .part_count = static_cast<std::uint32_t>(pieces_.size() - first)};
  for (Piece& part : std::span(pieces_).subspan(first)) {
    part.position = whole.size;
    whole.size += part.total();
  }
  return whole;
}

}  // namespace libdpm::comm
