#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "comm/engine/match_queue.hpp"
#include "comm/transport/progress_lock.hpp"

namespace libdpm::comm::rma {

/// How a process holds a target in a passive epoch.
enum class Hold : std::uint8_t {
  none,
  shared,
  exclusive,
  /// The program has promised that no lock conflicts, so none is taken.
  unchecked,
};

/// Which epochs one process has open on a window, as an engine without I/O. A step that the standard does not allow
/// throws Error(Failure::rma_sync) and changes nothing. Any thread may call it, and the checks take no lock.
class Epochs {
 public:
  explicit Epochs(int ranks) : holds_(ranks), is_started_(ranks) {}

  void fence(bool opens_next);

  void start(std::vector<int> targets);
  /// Gives start()'s targets back.
  std::vector<int> complete();

  void post();
  void check_posted() const;
  void end_exposure() { is_posted_ = false; }

  void lock(int target, Hold hold);
  /// How the target was locked. Throws unless lock() did that.
  Hold hold_on(int target) const;
  void unlock(int target);

  void lock_all(Hold hold);
  Hold hold_on_all() const;
  void unlock_all();

  /// After lock_all(), that is `any` alone.
  std::vector<int> locked_targets() const;

  /// For each put, get or accumulate.
  void access(int target) {
    const Access now = access_.load(std::memory_order_relaxed);
    if (now != Access::fence_in_use && !is_held(target)) access_actively(target);
  }

  /// For a flush.
  void check_passive(int target) const {
    if (!is_held(target)) [[unlikely]]
      refuse_unlocked(target);
  }
  void check_passive() const;

  /// For a free.
  void check_closed() const;

 private:
  /// A fence opens an epoch only if an access follows, so any other epoch may follow it instead.
  enum class Access : std::uint8_t { none, after_fence, fence_in_use, started, locked, locked_all };

  bool is_held(int target) const {
    return access_.load(std::memory_order_relaxed) == Access::locked_all ||
           holds_[target].load(std::memory_order_relaxed) != Hold::none;
  }

  void access_actively(int target);
  void check_no_access() const;
  void check_not_posted() const;
  [[noreturn]] static void refuse_unlocked(int target);

  SpinLock changing_;
  std::atomic<Access> access_{Access::none};
  std::atomic<bool> is_posted_{false};
  std::vector<std::atomic<Hold>> holds_;
  int locks_ = 0;
  Hold hold_on_all_ = Hold::none;
  std::vector<int> started_;
  std::vector<bool> is_started_;
};

}  // namespace libdpm::comm::rma
