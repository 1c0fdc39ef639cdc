#include "cli/display.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "rte/base/text.hpp"

namespace libdpm::cli {

std::string as_word(std::string_view text) {
  std::string quoted = fmt::format("{:?}", text);
  const bool is_plain = !text.empty() && quoted.size() == text.size() + 2 && text.find(' ') == std::string_view::npos;
  return is_plain ? std::string(text) : quoted;
}

std::string as_words(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + as_word(word);
  return line;
}

std::string as_prose(std::string_view text) {
  std::vector<std::string> parts;
  for (const std::string_view part : rte::split(text, '"')) {
    const std::string quoted = fmt::format("{:?}", part);
    parts.push_back(quoted.substr(1, quoted.size() - 2));
  }
  return fmt::to_string(fmt::join(parts, "\""));
}

void print_table(std::span<const Row> rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Row& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) fmt::print("{:{}}  ", row[column], widths[column]);
    fmt::print("{}\n", row.back());
  }
}

}  // namespace libdpm::cli
