#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>

#include "comm/data/buffer.hpp"
#include "comm/data/element.hpp"
#include "comm/data/piece.hpp"
#include "comm/native/handle_table.hpp"

namespace libdpm::comm {

/// Where a datatype's bytes lie. It is plain data with nothing of the native MPI's in it, so any thread may use it, and
/// it can be sent to another process. It lives in a shared_ptr.
class Layout : public std::enable_shared_from_this<Layout> {
 public:
  struct Facts {
    std::int64_t extent = 0;
    std::int64_t true_lower_bound = 0;
    std::int64_t true_extent = 0;
    Element element = Element::mixed;
    /// The size of the predefined type that it is built from, unless that is Element::mixed.
    std::int32_t element_size = 0;
    bool predefined = false;

    void serialize(auto& archive) { archive(extent, true_lower_bound, true_extent, element, element_size, predefined); }
  };

  Layout() = default;
  /// `item` describes one item of the type, with its parts in `pool`.
  Layout(PiecePool pool, const Piece& item, const Facts& facts)
      : size_(item.total()),
        is_run_(item.is_run()),
        facts_(facts),
        array_(pool.repeat_forever(item, facts.extent)),
        pool_(std::move(pool)) {}

  std::int64_t size() const { return size_; }
  std::int64_t extent() const { return facts_.extent; }
  std::int64_t true_lower_bound() const { return facts_.true_lower_bound; }
  std::int64_t true_extent() const { return facts_.true_extent; }
  Element element() const { return facts_.element; }
  std::int32_t element_size() const { return facts_.element_size; }
  bool is_predefined() const { return facts_.predefined; }

  /// Whether that many items are adjacent bytes in the order of a message. They then begin at array().offset.
  bool is_contiguous(std::int64_t count) const { return (is_run_ && (size_ == extent() || count == 1)) || count == 0; }

  /// An endless array of the type.
  const Piece& array() const { return array_; }
  const PiecePool& pool() const { return pool_; }

  /// The addresses that `count` items touch, relative to their base: the lowest, and how far they reach from there.
  std::pair<std::int64_t, std::int64_t> footprint(std::int64_t count) const;

  /// shared_from_this(), kept out of the code of every call that takes a buffer.
  std::shared_ptr<const Layout> share() const;

  void serialize(auto& archive) { archive(size_, is_run_, facts_, array_, pool_); }

 private:
  std::int64_t size_ = 0;
  bool is_run_ = true;
  Facts facts_;
  Piece array_;
  PiecePool pool_;
};

[[gnu::always_inline]] inline Buffer::Buffer(const void* base, std::int64_t count, const Layout& layout)
    : base_(static_cast<std::byte*>(const_cast<void*>(base))), size_(count * layout.size()) {
  if (layout.is_contiguous(count) || size_ == 0) [[likely]] {
    base_ = displaced(base, layout.array().offset);
  } else {
    layout_ = layout.share();
  }
}

namespace detail {

extern HandleTable<MPI_Datatype, Layout> known_layouts;
inline std::atomic<std::uint64_t> forgotten_layouts{0};
const Layout& learn_layout(MPI_Datatype type);
[[noreturn]] void refuse_buffer(MPI_Count count, const Layout& layout);

}  // namespace detail

/// The first call for a type asks the native MPI, so only a thread of the user's may call this. The result lasts as
/// long as the type. Throws Failure::type for a null or uncommitted one.
inline const Layout& layout_of(MPI_Datatype type) {
  const Layout* known = detail::known_layouts.find(type);
  return known != nullptr ? *known : detail::learn_layout(type);
}

/// Changes whenever a handle that layout_of has seen may come to mean another type.
inline std::uint64_t datatype_era() { return detail::forgotten_layouts.load(std::memory_order_relaxed); }

/// Checks a call's buffer arguments. A null base is MPI_BOTTOM if the type has absolute addresses.
[[gnu::always_inline]] inline Buffer buffer_of(const void* base, MPI_Count count, const Layout& layout) {
  std::int64_t size = 0;
  if (count < 0 || __builtin_mul_overflow(count, layout.size(), &size) ||
      (base == nullptr && size > 0 && layout.true_lower_bound() == 0)) [[unlikely]] {
    detail::refuse_buffer(count, layout);
  }
  return {base, count, layout};
}

[[gnu::always_inline]] inline Buffer buffer_of(const void* base, MPI_Count count, MPI_Datatype type) {
  return buffer_of(base, count, layout_of(type));
}

}  // namespace libdpm::comm
