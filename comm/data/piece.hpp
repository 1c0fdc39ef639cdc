#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace libdpm::comm {

/// A node of a layout's tree: `count` repeats of a body, `stride` bytes apart, from `offset` on. The body is `size`
/// adjacent bytes, or else a sequence of other pieces, whose offsets count from the start of the repeat.
struct Piece {
  std::int64_t offset = 0;
  std::int64_t count = 1;
  std::int64_t stride = 0;
  /// The bytes that one repeat adds to a message.
  std::int64_t size = 0;
  /// The bytes that the earlier pieces of its sequence add. It lets a search find any byte of a message.
  std::int64_t position = 0;
  /// Where the body's pieces are in the pool.
  std::uint32_t first_part = 0;
  std::uint32_t part_count = 0;

  static Piece run(std::int64_t offset, std::int64_t size) { return {.offset = offset, .size = size}; }

  std::int64_t total() const { return count * size; }
  bool has_parts() const { return part_count != 0; }
  bool is_run() const { return count == 1 && !has_parts(); }

  Piece shifted(std::int64_t distance) const {
    Piece moved = *this;
    moved.offset += distance;
    return moved;
  }

  void serialize(auto& archive) { archive(offset, count, stride, size, position, first_part, part_count); }
};

/// Holds the inner nodes of a tree, and builds it as flat as it can: adjacent runs fuse, and so do loops that
/// continue each other. The flatter the tree, the longer the innermost copying loop.
class PiecePool {
 public:
  Piece repeat(const Piece& body, std::int64_t count, std::int64_t stride);
  Piece sequence(std::span<const Piece> parts);

  /// `body` again and again, for a walk that knows when to stop. The result's count means nothing.
  Piece repeat_forever(const Piece& body, std::int64_t stride);

  std::span<const Piece> parts_of(const Piece& piece) const {
    return {pieces_.data() + piece.first_part, piece.part_count};
  }
  std::size_t size() const { return pieces_.size(); }

  void serialize(auto& archive) { archive(pieces_); }

 private:
  /// One repeat of the pieces from `first` to the pool's end.
  Piece enclose(std::size_t first);

  std::vector<Piece> pieces_;
};

}  // namespace libdpm::comm
