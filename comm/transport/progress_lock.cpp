#include "comm/transport/progress_lock.hpp"

#include <thread>

namespace libdpm::comm {

void SpinLock::contend() {
  constexpr int spins = 64;
  constexpr int yields = 256;
  ++contenders_;
  for (int tries = 0; held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
       tries = std::min(tries + 1, spins + yields)) {
    if (tries < spins) {
      relax();
    } else if (tries < spins + yields) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
  --contenders_;
}

void ProgressLock::run_deferred_calls() {
  while (!due_.empty()) {
    DeferredCall& deferred_call = due_.front();
    due_.pop_front();
    deferred_call.run();
  }
}

void ProgressLock::wake_sleepers() {
  {
    const std::lock_guard guard(bed_);
    ++edition_;
  }
  alarm_.notify_all();
}

ProgressLock::Sleeper::Sleeper(ProgressLock& progress_lock) : progress_lock_(progress_lock) {
  const Locked locked(progress_lock);
  ++progress_lock.sleepers_;
  edition_ = progress_lock.edition_;
}

bool ProgressLock::Sleeper::sleep(Clock::duration longest) {
  std::unique_lock guard(progress_lock_.bed_);
  const bool has_news =
      progress_lock_.alarm_.wait_for(guard, longest, [this] { return progress_lock_.edition_ != edition_; });
  edition_ = progress_lock_.edition_;
  return has_news;
}

}  // namespace libdpm::comm
