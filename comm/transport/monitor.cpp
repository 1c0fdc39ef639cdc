#include "comm/transport/monitor.hpp"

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

void Monitor::run_chores() {
  while (!due_.empty()) {
    Chore& chore = due_.front();
    due_.pop_front();
    chore.run();
  }
}

void Monitor::wake_sleepers() {
  {
    const std::lock_guard guard(bed_);
    ++edition_;
  }
  alarm_.notify_all();
}

Monitor::Sleeper::Sleeper(Monitor& monitor) : monitor_(monitor) {
  const Locked locked(monitor);
  ++monitor.sleepers_;
  edition_ = monitor.edition_;
}

bool Monitor::Sleeper::sleep(Clock::duration longest) {
  std::unique_lock guard(monitor_.bed_);
  const bool has_news = monitor_.alarm_.wait_for(guard, longest, [this] { return monitor_.edition_ != edition_; });
  edition_ = monitor_.edition_;
  return has_news;
}

}  // namespace libdpm::comm
