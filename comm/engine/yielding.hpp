#pragma once

#include <algorithm>

#include "rte/base/clock.hpp"

namespace libdpm::comm {

/// Whether a waiting thread should yield its core, judged by how long its yields have taken. It does no I/O.
///
/// A process that waits too hands the core back in microseconds. One that computes keeps it for a whole time slice, and
/// a thread that went on yielding to it would take that long over every message. Sleeping is then better, since the
/// kernel favours a thread that wakes.
class YieldPolicy {
 public:
  bool allows(Clock::time_point now) const { return now >= barred_until_; }

  /// Whether the yield ran a process that takes turns, which spinning would only hold up.
  bool record(Clock::time_point start, Clock::time_point end) {
    if (end - start < shortest_slice) return end - start > shortest_switch;
    // One long yield may be chance. Each that follows soon doubles the bar.
    const bool is_repeat = start - barred_until_ < soon;
    bar_ = is_repeat ? std::clamp(2 * bar_, shortest_slice, longest_bar) : Clock::duration();
    barred_until_ = end + bar_;
    return !is_repeat;
  }

 private:
  /// A yield that finds nobody else to run returns in a fraction of this.
  static constexpr Clock::duration shortest_switch = std::chrono::nanoseconds(1500);
  static constexpr Clock::duration shortest_slice = std::chrono::microseconds(1800);
  static constexpr Clock::duration soon = std::chrono::milliseconds(5);
  /// Looking again this often costs a few percent.
  static constexpr Clock::duration longest_bar = std::chrono::milliseconds(128);

  Clock::time_point barred_until_{};
  Clock::duration bar_{};
};

}  // namespace libdpm::comm
