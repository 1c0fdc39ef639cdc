#pragma once

#include <chrono>

namespace libdpm {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Deadline = Clock::time_point;

inline constexpr Deadline never = Deadline::max();

inline Deadline deadline_after(Seconds wait) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

}  // namespace libdpm
