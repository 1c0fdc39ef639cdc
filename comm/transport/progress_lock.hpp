#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "comm/transport/hooks.hpp"
#include "rte/base/clock.hpp"

namespace libdpm::comm {

/// Costs one atomic instruction when free, against two and a call for std::mutex. A waiter spins, yields, then naps.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      contend();
  }

  /// Fails also while others wait, so that a thread that polls cannot starve them.
  bool try_lock() {
    return contenders_.load(std::memory_order_relaxed) == 0 && !held_.exchange(true, std::memory_order_acquire);
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  void contend();

  std::atomic<bool> held_{false};
  std::atomic<int> contenders_{0};
};

/// Work that has become due, but must not run inside whatever noticed that.
class DeferredCall : public Hook<DeferredCall> {
 public:
  virtual void run() = 0;

 protected:
  ~DeferredCall() = default;
};

/// The one lock around all spanning traffic, and the means to sleep until that traffic has news.
class ProgressLock {
 public:
  void lock() { lock_.lock(); }
  bool try_lock() { return lock_.try_lock(); }

  /// First runs the deferred calls that are due, and afterwards wakes sleepers if there is news.
  void unlock() {
    if (!due_.empty()) run_deferred_calls();
    const bool wakes = std::exchange(has_news_, false) && has_sleepers();
    lock_.unlock();
    if (wakes) [[unlikely]]
      wake_sleepers();
  }

  // These need the lock.
  void schedule(DeferredCall& deferred_call) {
    if (!deferred_call.is_linked()) due_.push_back(deferred_call);
  }
  void run_deferred_calls();
  /// Something has changed that a thread may be waiting for.
  void announce() { has_news_ = true; }
  bool has_sleepers() const { return sleepers_.load(std::memory_order_relaxed) > 0; }

  /// A thread that means to sleep. It hears of all news from its construction on, so it makes one, checks its
  /// condition, and only then sleeps.
  class Sleeper {
   public:
    explicit Sleeper(ProgressLock& progress_lock);
    Sleeper(const Sleeper&) = delete;
    ~Sleeper() { --progress_lock_.sleepers_; }

    /// Whether there was news, rather than the time running out.
    bool sleep(Clock::duration longest);

   private:
    ProgressLock& progress_lock_;
    std::uint64_t edition_;
  };

 private:
  void wake_sleepers();

  SpinLock lock_;
  bool has_news_ = false;
  std::atomic<int> sleepers_{0};
  HookedList<DeferredCall> due_;

  std::mutex bed_;
  std::condition_variable alarm_;
  std::atomic<std::uint64_t> edition_{0};
};

using Locked = std::lock_guard<ProgressLock>;

/// Tells the processor that this is a polling loop.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace libdpm::comm
