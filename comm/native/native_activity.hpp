#pragma once

// What libdpm knows of the program's dealings with the native MPI. Both are hints, so threads may race on them.

#include <atomic>
#include <cstdint>

namespace libdpm::comm {

/// For as long as it lives, the program is in a call that libdpm has passed on, and may be blocked there.
class NativeCall {
 public:
  NativeCall() { state_.store((state_.load(std::memory_order_relaxed) + 2) | 1, std::memory_order_relaxed); }
  NativeCall(const NativeCall&) = delete;
  ~NativeCall() { state_.store(state_.load(std::memory_order_relaxed) & ~1U, std::memory_order_relaxed); }

  /// A program that has made no dynamic process call pays for no mark.
  static bool are_of_interest() { return are_of_interest_.load(std::memory_order_relaxed); }
  static void take_interest() { are_of_interest_ = true; }

  /// A number for the call that the program is in, or 0.
  static std::uint32_t current() {
    const std::uint32_t state = state_.load(std::memory_order_relaxed);
    return state & 1 ? state : 0;
  }

 private:
  static inline std::atomic<bool> are_of_interest_{false};
  alignas(64) static inline std::atomic<std::uint32_t> state_{0};
};

/// Whether the program has ever given the native MPI work that goes on between calls, such as a request or a window.
alignas(64) inline std::atomic<bool> has_native_background_work{false};

inline void note_native_background_work() {
  if (!has_native_background_work.load(std::memory_order_relaxed)) [[unlikely]]
    has_native_background_work.store(true, std::memory_order_relaxed);
}

}  // namespace libdpm::comm
