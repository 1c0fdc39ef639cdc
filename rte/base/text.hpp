#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rte/base/clock.hpp"

namespace libdpm::rte {

/// Nothing unless the whole text is one number that fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (problem != std::errc{} || end != text.data() + text.size()) return {};
  return value;
}

/// A decimal number of seconds from 0 to 1e9, with blanks around it or not.
std::optional<Seconds> parse_seconds(std::string_view text);

/// 1, true, yes or on; 0, false, no or off; in any letter case.
std::optional<bool> parse_switch(std::string_view text);

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

/// Keeps empty fields; empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace libdpm::rte
