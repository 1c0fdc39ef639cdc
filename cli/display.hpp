#pragma once

// Users' text on a terminal.

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace libdpm::cli {

/// A plain word as it is. Anything else comes in quotes, with control codes and broken UTF-8 escaped.
std::string as_word(std::string_view text);
std::string as_words(std::span<const std::string> words);

/// Prose, with the same escapes but no quotes.
std::string as_prose(std::string_view text);

using Row = std::vector<std::string>;

/// Aligns the columns. A row's last cell may be of any length.
void print_table(std::span<const Row> rows);

}  // namespace libdpm::cli
