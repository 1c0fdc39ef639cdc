#pragma once

#include <atomic>
#include <cstdint>

namespace libdpm::comm::rma {

/// A readers' and writers' lock that works between processes. It never waits: whoever does must also watch for the
/// holder's death. All zeros is unlocked.
class SharedLock {
 public:
  bool try_exclusive() {
    std::int32_t expected = 0;
    return holders_.load(std::memory_order_relaxed) == 0 && holders_.compare_exchange_strong(expected, writer);
  }

  bool try_shared() {
    std::int32_t seen = holders_.load(std::memory_order_relaxed);
    while (seen != writer) {
      if (holders_.compare_exchange_weak(seen, seen + 1)) return true;
    }
    return false;
  }

  void release_exclusive() { holders_.store(0, std::memory_order_release); }
  void release_shared() { holders_.fetch_sub(1, std::memory_order_release); }

 private:
  static constexpr std::int32_t writer = -1;
  std::atomic<std::int32_t> holders_;
};

}  // namespace libdpm::comm::rma
