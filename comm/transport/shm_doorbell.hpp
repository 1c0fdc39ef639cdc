#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "comm/transport/shm_ring.hpp"

namespace libdpm::comm::shm {

/// A page of a receiver's, in which each sender has a bit that says "poll my ring". All zero is its first state.
///
/// The receiver leaves a bit set for as long as it polls that ring, so a busy sender only reads here. Senders never
/// clear anything, so one that is stopped or killed halfway holds up no other.
class Doorbell {
 public:
  static constexpr std::size_t words = 448;
  /// More than the mappings that Linux allows a process by default, at three for each peer.
  static constexpr std::size_t slots = 64 * words;

  /// For a sender, after it has published a record. True if the receiver sleeps, and has to be woken.
  bool ring(std::size_t slot) {
    std::atomic<std::uint64_t>& word = marks_[slot / 64];
    if (word.load() & bit(slot)) [[likely]]
      return false;
    word.fetch_or(bit(slot));
    summary_.fetch_or(bit(slot / 64));
    return is_armed_.load();
  }

  // The rest is for the receiver.

  bool has_rung() const { return summary_.load() != 0; }

  /// Visits every slot that has rung since the last call, and perhaps some that had rung before.
  void answer(auto&& visit) {
    for (std::uint64_t groups = summary_.exchange(0); groups != 0; groups &= groups - 1) {
      for (std::size_t word = std::countr_zero(groups); word < words; word += 64) {
        for (std::uint64_t bits = marks_[word].load(); bits != 0; bits &= bits - 1) {
          visit(64 * word + std::countr_zero(bits));
        }
      }
    }
  }

  /// Look at the ring once more afterwards: its sender may have seen the bit still set.
  void clear(std::size_t slot) { marks_[slot / 64].fetch_and(~bit(slot)); }

  /// Look at has_rung() once more after arming.
  void set_armed(bool is_armed) {
    if (is_armed_.load(std::memory_order_relaxed) != is_armed) is_armed_.store(is_armed);
  }

 private:
  static std::uint64_t bit(std::size_t index) { return std::uint64_t{1} << index % 64; }

  /// Bit i stands for the words i, i + 64 and so on.
  alignas(2 * line) std::atomic<std::uint64_t> summary_;
  std::atomic<bool> is_armed_;
  alignas(2 * line) std::atomic<std::uint64_t> marks_[words];
};

static_assert(sizeof(Doorbell) <= 4096);

}  // namespace libdpm::comm::shm
