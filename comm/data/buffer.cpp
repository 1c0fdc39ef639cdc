#include "comm/data/buffer.hpp"

#include <algorithm>

#include "comm/data/layout.hpp"

namespace libdpm::comm {
namespace {

enum class Way { pack, unpack };

/// Moves bytes between a layout's memory and a message. Each function takes the place in the message at which to go
/// on, and returns the place after its work.
template <Way way>
class Walk {
 public:
  explicit Walk(const PiecePool& pool) : pool_(pool) {}

  /// The `length` bytes of a piece that follow its first `skip`.
  std::byte* range(const Piece& piece, std::byte* base, std::int64_t skip, std::int64_t length,
                   std::byte* message) const {
    std::byte* repeat = displaced(base, piece.offset + skip / piece.size * piece.stride);
    if (const std::int64_t inside = skip % piece.size; inside != 0) {
      const std::int64_t head = std::min(length, piece.size - inside);
      message = part_of_body(piece, repeat, inside, head, message);
      repeat = displaced(repeat, piece.stride);
      length -= head;
    }
    const std::int64_t whole = length / piece.size, tail = length % piece.size;
    message = repeats(piece, repeat, whole, message);
    return tail == 0 ? message : part_of_body(piece, displaced(repeat, whole * piece.stride), 0, tail, message);
  }

 private:
  std::byte* part_of_body(const Piece& piece, std::byte* base, std::int64_t skip, std::int64_t length,
                          std::byte* message) const {
    if (!piece.has_parts()) return run(displaced(base, skip), length, message);
    const auto parts = pool_.parts_of(piece);
    auto part = std::ranges::upper_bound(parts, skip, {}, &Piece::position) - 1;
    for (skip -= part->position; length > 0; ++part, skip = 0) {
      const std::int64_t share = std::min(length, part->total() - skip);
      message = share == part->total() ? all_of(*part, base, message) : range(*part, base, skip, share, message);
      length -= share;
    }
    return message;
  }

  [[gnu::always_inline]] std::byte* all_of(const Piece& piece, std::byte* base, std::byte* message) const {
    std::byte* start = displaced(base, piece.offset);
    return piece.is_run() ? run(start, piece.size, message) : repeats(piece, start, piece.count, message);
  }

  std::byte* repeats(const Piece& piece, std::byte* start, std::int64_t count, std::byte* message) const {
    if (!piece.has_parts()) return runs(start, piece.size, piece.stride, count, message);
    const auto parts = pool_.parts_of(piece);
    for (; count > 0; --count, start = displaced(start, piece.stride)) {
      for (const Piece& part : parts) message = all_of(part, start, message);
    }
    return message;
  }

  /// A size that the compiler knows turns the loop's body into one load and one store.
  static std::byte* runs(std::byte* start, std::int64_t size, std::int64_t stride, std::int64_t count,
                         std::byte* message) {
    const auto loop = [&](auto known_size) {
#pragma GCC unroll 4
      for (; count > 0; --count, start = displaced(start, stride)) message = run(start, known_size, message);
      return message;
    };
    switch (size) {
      case 1:
        return loop(std::integral_constant<int, 1>());
      case 2:
        return loop(std::integral_constant<int, 2>());
      case 4:
        return loop(std::integral_constant<int, 4>());
      case 8:
        return loop(std::integral_constant<int, 8>());
      case 16:
        return loop(std::integral_constant<int, 16>());
      default:
        return loop(size);
    }
  }

  /// Short runs take two moves that may overlap, which costs less than a call.
  [[gnu::always_inline]] static std::byte* run(std::byte* memory, std::int64_t size, std::byte* message) {
    std::byte* to = way == Way::pack ? message : memory;
    const std::byte* from = way == Way::pack ? memory : message;
    const auto both_ends = [&](std::size_t width) {
      std::memcpy(to, from, width);
      if (size != static_cast<std::int64_t>(width)) std::memcpy(to + size - width, from + size - width, width);
    };
    if (size > 128 || size < 4) {
      std::memcpy(to, from, size);
    } else if (size > 64) {
      both_ends(64);
    } else if (size > 32) {
      both_ends(32);
    } else if (size >= 16) {
      both_ends(16);
    } else if (size >= 8) {
      both_ends(8);
    } else {
      both_ends(4);
    }
    return message + size;
  }

  const PiecePool& pool_;
};

}  // namespace

void Buffer::gather(std::size_t offset, std::span<std::byte> out) const {
  Walk<Way::pack>(layout_->pool()).range(layout_->array(), base_, skipped_ + offset, out.size(), out.data());
}

void Buffer::scatter(std::size_t offset, ByteView in) const {
  Walk<Way::unpack>(layout_->pool())
      .range(layout_->array(), base_, skipped_ + offset, in.size(), const_cast<std::byte*>(in.data()));
}

void Buffer::copy_from(const Buffer& source) const {
  const std::size_t size = std::min(size_, source.size_);
  if (is_contiguous()) return source.pack(0, {base_, size});
  if (source.is_contiguous()) return unpack(0, {source.base_, size});
  std::byte staging[8192];
  for (std::size_t done = 0; done < size; done += sizeof staging) {
    const std::span chunk(staging, std::min(sizeof staging, size - done));
    source.gather(done, chunk);
    scatter(done, chunk);
  }
}

}  // namespace libdpm::comm
