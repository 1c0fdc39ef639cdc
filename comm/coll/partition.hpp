#pragma once

#include <algorithm>
#include <concepts>
#include <vector>

#include "comm/data/buffer.hpp"

namespace libdpm::comm {

/// Cuts a buffer into blocks, usually one for each rank.
class Partition {
 public:
  /// As evenly as whole units allow.
  Partition(std::size_t size, int count, std::size_t unit = 1)
      : count_(count), unit_(unit), share_(size / unit / count), remainder_(size / unit % count) {}

  Partition(int count, std::invocable<int> auto&& size_of) : count_(count), offsets_(count + 1) {
    for (int index = 0; index < count; ++index) offsets_[index + 1] = offsets_[index] + size_of(index);
  }

  int count() const { return count_; }
  std::size_t offset(std::size_t index) const {
    return offsets_.empty() ? (index * share_ + std::min(index, remainder_)) * unit_ : offsets_[index];
  }
  std::size_t size(int first, int count) const { return offset(first + count) - offset(first); }
  std::size_t total() const { return offset(count_); }

  /// `count` blocks from `first` on, in a buffer that begins with the block `origin`.
  Buffer blocks(const Buffer& buffer, int first, int count, int origin = 0) const {
    return buffer.slice(offset(first) - offset(origin), size(first, count));
  }
  Buffer block(const Buffer& buffer, int index) const { return blocks(buffer, index, 1); }

 private:
  int count_;
  std::size_t unit_ = 1, share_ = 0, remainder_ = 0;
  std::vector<std::size_t> offsets_;
};

/// Deals `items` out to `parts`, in ranges that differ by one item at most.
struct EvenRanges {
  std::int64_t items, parts;

  int first(int part) const { return static_cast<int>(part * items / parts); }
  int count(int part) const { return first(part + 1) - first(part); }
  int part_of(int item) const { return static_cast<int>(((item + 1) * parts - 1) / items); }
};

}  // namespace libdpm::comm
