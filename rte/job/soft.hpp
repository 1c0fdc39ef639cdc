#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// The numbers first, first + step, ... up to last; none is negative, and the step is positive.
struct CountRange {
  int first = 0;
  int last = 0;
  int step = 1;

  bool operator==(const CountRange&) const = default;
  void serialize(auto& archive) { archive(first, last, step); }
};

/// The value of the standard's `soft` key: triplets "a", "a:b" or "a:b:c", separated by commas. Negative numbers are
/// left out, as the standard says. Throws Error(Failure::spawn).
std::vector<CountRange> parse_soft(std::string_view text);

/// The largest of those numbers that is at most `most`.
std::optional<int> largest_allowed(std::span<const CountRange> allowed, int most);

}  // namespace libdpm::rte
