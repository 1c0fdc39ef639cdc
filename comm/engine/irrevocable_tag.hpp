#pragma once

#include <limits>

namespace libdpm::comm {

// A message with one of these tags gets through although its context is revoked. Two members settle with it what a
// revocation may have cut short for only one of them.

/// The one that goes with a tag of the program's.
constexpr int irrevocable_tag(int tag) { return std::numeric_limits<int>::min() + tag / 2; }
constexpr bool is_irrevocable(int tag) { return tag <= irrevocable_tag(std::numeric_limits<int>::max()); }

}  // namespace libdpm::comm
