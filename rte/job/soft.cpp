#include "rte/job/soft.hpp"

#include <cstdint>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

std::optional<CountRange> parse_triplet(std::string_view text) {
  std::vector<std::int64_t> numbers;
  const std::vector<std::string_view> fields = split(text, ':');
  for (const std::string_view field : fields) {
    if (const auto number = parse_integer<int>(trim(field))) numbers.push_back(*number);
  }
  if (numbers.empty() || numbers.size() > 3 || numbers.size() != fields.size()) {
    fail(Failure::spawn, "{} is not of the form a, a:b or a:b:c", quote(text));
  }
  std::int64_t first = numbers[0];
  std::int64_t last = numbers.size() > 1 ? numbers[1] : first;
  std::int64_t step = numbers.size() > 2 ? numbers[2] : 1;
  if (step == 0 || (last > first && step < 0) || (last < first && step > 0)) {
    fail(Failure::spawn, "the steps of {} never reach its end", quote(text));
  }
  last -= (last - first) % step;
  if (step < 0) {
    std::swap(first, last);
    step = -step;
  }
  if (last < 0) return {};
  if (first < 0) first = last % step;
  return CountRange{static_cast<int>(first), static_cast<int>(last), first == last ? 1 : static_cast<int>(step)};
}

}  // namespace

std::vector<CountRange> parse_soft(std::string_view text) {
  std::vector<CountRange> allowed;
  for (const std::string_view triplet : split(trim(text), ',')) {
    if (const auto range = parse_triplet(triplet)) allowed.push_back(*range);
  }
  if (allowed.empty()) fail(Failure::spawn, "{} allows no number of processes", quote(text));
  return allowed;
}

std::optional<int> largest_allowed(std::span<const CountRange> allowed, int most) {
  std::optional<int> largest;
  for (const CountRange& range : allowed) {
    if (range.first < 0 || range.first > most || range.step <= 0) continue;
    const int top = std::min(range.last, most);
    largest = std::max(largest.value_or(0), top - (top - range.first) % range.step);
  }
  return largest;
}

}  // namespace libdpm::rte
