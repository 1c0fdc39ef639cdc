#pragma once

#include <algorithm>
#include <utility>

#include "rte/base/clock.hpp"

namespace libdpm::comm {

/// Whether a waiting thread should yield its core, judged by what its yields have led to. It does no I/O.
///
/// A process that waits too hands the core back in microseconds. One that computes keeps it for a whole time slice, and
/// a thread that went on yielding to it would take that long over every message. Sleeping is then better, since the
/// kernel favours a thread that wakes.
class YieldPolicy {
 public:
  bool allows(Clock::time_point now) const { return now >= barred_until_; }

  /// Whether yields run a process that takes turns, which spinning would only hold up. `count_switches` gives how often
  /// this thread has lost its core so far.
  bool record(Clock::time_point start, Clock::time_point end, auto&& count_switches) {
    if (end - start < shortest_slice) return shares_core(count_switches);
    // One long yield may be chance. Each that follows soon doubles the bar.
    const bool is_repeat = start - barred_until_ < soon;
    bar_ = is_repeat ? std::clamp(2 * bar_, shortest_slice, longest_bar) : Clock::duration();
    barred_until_ = end + bar_;
    return !is_repeat;
  }

 private:
  /// The clock cannot tell: a yield that runs nobody takes longer on some machines than a switch does on others.
  bool shares_core(auto& count_switches) {
    if (++yields_ % yields_per_count == 0) {
      const long earlier = std::exchange(switches_, count_switches());
      shares_core_ = switches_ - earlier > yields_per_count / 4;
    }
    return shares_core_;
  }

  /// Counting costs a system call.
  static constexpr int yields_per_count = 16;
  static constexpr Clock::duration shortest_slice = std::chrono::microseconds(1800);
  static constexpr Clock::duration soon = std::chrono::milliseconds(5);
  /// Looking again this often costs a few percent.
  static constexpr Clock::duration longest_bar = std::chrono::milliseconds(128);

  Clock::time_point barred_until_{};
  Clock::duration bar_{};
  unsigned yields_ = 0;
  long switches_ = 0;
  bool shares_core_ = false;
};

}  // namespace libdpm::comm
