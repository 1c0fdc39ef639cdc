#pragma once

#include <cstdint>
#include <cstring>
#include <memory>

#include "rte/base/bytes.hpp"

namespace libdpm::comm {

class Layout;

/// `base` may be MPI_BOTTOM, on which pointer arithmetic is not defined.
inline std::byte* displaced(const void* base, std::int64_t distance) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + distance);
}

/// Memory seen as the sequence of bytes that a message carries. It does not own the memory, but keeps its layout
/// alive, so it outlasts MPI_Type_free. It never calls the native MPI, so any thread may use it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const void* start, std::size_t size) : base_(static_cast<std::byte*>(const_cast<void*>(start))), size_(size) {}

  /// `count` elements at `base`, which may be MPI_BOTTOM. Contiguous if they happen to be. Defined in layout.hpp.
  Buffer(const void* base, std::int64_t count, const Layout& layout);

  std::size_t size() const { return size_; }
  bool is_contiguous() const { return layout_ == nullptr; }
  /// The first byte of a contiguous buffer.
  std::byte* data() const { return base_; }

  /// The `size` bytes from `offset` on.
  Buffer slice(std::size_t offset, std::size_t size) const {
    Buffer part = *this;
    part.size_ = size;
    if (is_contiguous()) {
      part.base_ = displaced(base_, offset);
    } else {
      part.skipped_ += offset;
    }
    return part;
  }

  /// The same memory, seen in the same way.
  bool operator==(const Buffer&) const = default;

  /// Copies out the bytes from `offset` on. The range lies within size(), and may begin and end anywhere.
  void pack(std::size_t offset, std::span<std::byte> out) const {
    if (out.empty()) return;
    if (!is_contiguous()) return gather(offset, out);
    std::memcpy(out.data(), base_ + offset, out.size());
  }

  /// The reverse of pack.
  void unpack(std::size_t offset, ByteView in) const {
    if (in.empty()) return;
    if (!is_contiguous()) return scatter(offset, in);
    std::memcpy(base_ + offset, in.data(), in.size());
  }

  /// Takes the other's bytes, or as many as fit.
  void copy_from(const Buffer& source) const;

 private:
  void gather(std::size_t offset, std::span<std::byte> out) const;
  void scatter(std::size_t offset, ByteView in) const;

  std::byte* base_ = nullptr;
  std::size_t size_ = 0;
  /// How many bytes of the layout's array come before a slice.
  std::size_t skipped_ = 0;
  std::shared_ptr<const Layout> layout_;
};

}  // namespace libdpm::comm
