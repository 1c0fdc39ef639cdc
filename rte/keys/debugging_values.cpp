#include "rte/keys/debugging_values.hpp"

#include <utility>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {

std::vector<std::string> wrapper_words(std::string_view command) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char open_quote = '\0';
  for (const char character : command) {
    if (open_quote == '\0' && std::string_view(" \t\r\n").find(character) != std::string_view::npos) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (character == open_quote) {
      open_quote = '\0';
    } else if (open_quote == '\0' && (character == '"' || character == '\'')) {
      open_quote = character;
    } else {
      words.back() += character;
    }
  }
  if (open_quote != '\0') fail(Failure::spawn, "{} has an open quote: {}", settings::wrapper.name, quote(command));
  return words;
}

bool is_debugged(std::string_view ranks, int rank) {
  if (trim(ranks).empty() || lower_case(trim(ranks)) == "all") return true;
  bool is_listed = false;
  for (const std::string_view range : split(ranks, ',')) {
    const std::size_t dash = range.find('-');
    const auto first = parse_integer<int>(trim(range.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : parse_integer<int>(trim(range.substr(dash + 1)));
    if (!first || !last || *last < *first) {
      fail(Failure::spawn, "{} is {}, but must be all, or ranks such as 0,2-3", settings::debug_ranks.name,
           quote(ranks));
    }
    is_listed |= *first <= rank && rank <= *last;
  }
  return is_listed;
}

}  // namespace libdpm::rte
