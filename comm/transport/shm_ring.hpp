#pragma once

// A queue of records in shared memory, with one writer and one reader. Either may be killed at any instruction: the
// other then sees whole records only, and is never blocked by more than a full ring.
//
// A record starts on a cache line, with a stamp that holds its number and length. The reader polls that stamp, so a
// small record costs the transfer of one line.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "comm/transport/shm_copy_request.hpp"
#include "rte/base/bytes.hpp"

namespace libdpm::comm::shm {

inline constexpr std::size_t line = 64;

inline void prefetch_to_write(const std::byte& place) {
#if defined(__x86_64__)
  // Without -mprfchw the builtin fetches only for reading.
  asm volatile("prefetchw %0" : : "m"(place));
#else
  __builtin_prefetch(&place, 1);
#endif
}

/// All zero is an empty ring.
struct RingMemory {
  /// Two of these and a doorbell are all that a peer can make a process touch, and that stays under 256 KiB.
  static constexpr std::size_t size = 120 << 10;
  static constexpr std::size_t capacity = size - 4 * line;

  /// In bytes since the start. The reader brings it up to date now and then.
  alignas(2 * line) std::atomic<std::uint64_t> consumed;
  /// The value of `consumed` that the writer waits for, or 0.
  std::atomic<std::uint64_t> awaited;
  /// The reader's, for a payload that the writer has announced.
  alignas(2 * line) CopyRequest copy_request;
  alignas(4 * line) std::byte records[capacity];

  std::atomic_ref<std::uint64_t> stamp_at(std::size_t offset) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(records + offset));
  }
};

static_assert(sizeof(RingMemory) == RingMemory::size);

/// What both ends know of their place in a ring.
class RingCursor {
 public:
  static constexpr std::size_t longest_record = (32 << 10) + line;

 protected:
  static constexpr std::size_t stamp_size = sizeof(std::uint64_t);
  static constexpr int length_bits = 16;
  /// As a length: the record is at the start of the ring.
  static constexpr std::size_t wraps = (1 << length_bits) - 1;
  /// A reader reports after this many bytes.
  static constexpr std::size_t report_interval = 8 << 10;
  // So a reader that has caught up has always reported enough for the longest record, wherever the ring wraps.
  static_assert(report_interval + 2 * (longest_record + 2 * line) <= RingMemory::capacity);

  explicit RingCursor(RingMemory& memory) : memory_(memory) {}

  static std::size_t room_for(std::size_t length) { return (stamp_size + length + line - 1) / line * line; }
  std::uint64_t stamp_for(std::size_t length) const { return number_ << length_bits | length; }
  bool is_next(std::uint64_t stamp) const { return (stamp ^ stamp_for(0)) >> length_bits == 0; }

  void advance(std::size_t bytes) {
    position_ += bytes;
    offset_ = offset_ + bytes == RingMemory::capacity ? 0 : offset_ + bytes;
  }

  RingMemory& memory_;
  /// Of the next record.
  std::uint64_t number_ = 1;
  std::uint64_t position_ = 0;
  std::size_t offset_ = 0;
};

class RingWriter : public RingCursor {
 public:
  explicit RingWriter(RingMemory& memory) : RingCursor(memory) {}

  /// Has `fill` write a record of that length, and publishes it. False if there is no room: the reader's consume() will
  /// then say when to try again.
  bool write(std::size_t length, auto&& fill) {
    const std::size_t room = room_for(length);
    const std::size_t start = offset_;
    const std::size_t skipped = start + room > RingMemory::capacity ? RingMemory::capacity - start : 0;
    // The line after the record must be ours too.
    const std::uint64_t end = position_ + skipped + room + line;
    if (end > limit_ && !await_room(end)) [[unlikely]]
      return false;

    const std::uint64_t stamp = stamp_for(length), wrap_stamp = stamp_for(wraps);
    advance(skipped);
    const std::size_t record = offset_;
    fill(memory_.records + record + stamp_size);
    advance(room);
    ++number_;
    // An old payload may look like the next stamp. Writing only then leaves the line in the reader's cache.
    if (is_next(memory_.stamp_at(offset_).load(std::memory_order_relaxed))) [[unlikely]]
      memory_.stamp_at(offset_).store(0, std::memory_order_relaxed);
    // These are sequentially consistent, as the doorbell needs.
    memory_.stamp_at(record).store(stamp);
    if (skipped > 0) memory_.stamp_at(start).store(wrap_stamp);
    return true;
  }

  /// Takes the lines for another record of that length out of the reader's cache, all but the one that it polls. That
  /// doubles the rate of a stream. It would delay a writer that turns to read an answer.
  void prefetch(std::size_t length) const {
    // A longer copy writes whole lines, without fetching them.
    if (length > 2 << 10) return;
    const std::size_t free = std::min<std::size_t>(limit_ - position_, RingMemory::capacity - offset_);
    const std::size_t end = std::min(line + room_for(length), free);
    for (std::size_t ahead = line; ahead < end; ahead += line) prefetch_to_write(memory_.records[offset_ + ahead]);
  }

  /// Whether a record was refused, and would fit now.
  bool has_awaited_room() const { return awaited_ != 0 && memory_.consumed.load() >= awaited_; }
  void stop_waiting() { memory_.awaited.store(awaited_ = 0, std::memory_order_relaxed); }

 private:
  bool has_room(std::uint64_t end) { return end <= (limit_ = memory_.consumed.load() + RingMemory::capacity); }

  bool await_room(std::uint64_t end) {
    if (has_room(end)) return true;
    memory_.awaited.store(awaited_ = end - RingMemory::capacity);
    return has_room(end);
  }

  std::uint64_t limit_ = RingMemory::capacity;
  std::uint64_t awaited_ = 0;
};

class RingReader : public RingCursor {
 public:
  explicit RingReader(RingMemory& memory) : RingCursor(memory) {}

  bool has_record() const { return is_next(memory_.stamp_at(offset_).load()); }

  /// The record that has_record() has found. It is empty if the writer has broken the ring's rules.
  ByteView peek() {
    if (length() == wraps) advance(RingMemory::capacity - offset_);
    const std::size_t size = length();
    if (offset_ + room_for(size) > RingMemory::capacity) return {};
    return {memory_.records + offset_ + stamp_size, size};
  }

  /// Frees that record. True if that has made the room that the writer waits for.
  bool consume(ByteView record) {
    advance(room_for(record.size()));
    ++number_;
    if (position_ - reported_ < report_interval) return false;
    const std::uint64_t earlier = std::exchange(reported_, position_);
    memory_.consumed.store(reported_);
    const std::uint64_t awaited = memory_.awaited.load();
    return earlier < awaited && awaited <= reported_;
  }

 private:
  std::size_t length() const { return memory_.stamp_at(offset_).load(std::memory_order_relaxed) & wraps; }

  std::uint64_t reported_ = 0;
};

}  // namespace libdpm::comm::shm
