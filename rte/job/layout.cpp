#include "rte/job/layout.hpp"

#include <array>
#include <span>
#include <utility>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

/// A level's first name is the one that messages use.
constexpr std::array<std::pair<std::string_view, Level>, 11> level_names{{
    {"slot", Level::slot},
    {"hwthread", Level::hwthread},
    {"core", Level::core},
    {"l1cache", Level::l1cache},
    {"l2cache", Level::l2cache},
    {"l3cache", Level::l3cache},
    {"numa", Level::numa},
    {"package", Level::package},
    {"socket", Level::package},
    {"node", Level::node},
    {"board", Level::node},
}};

Level parse_level(std::string_view word) {
  for (const auto& [name, level] : level_names) {
    if (name == word) return level;
  }
  fail(Failure::spawn, "{} is none of slot, hwthread, core, l1cache, l2cache, l3cache, numa, package and node",
       quote(word));
}

int parse_count(std::string_view word) {
  constexpr int most = 1 << 16;  // Linux runs on 8,192 processors at most
  const auto count = parse_integer<int>(word);
  if (!count || *count < 1 || *count > most) fail(Failure::spawn, "{} is not a number from 1 to {}", quote(word), most);
  return *count;
}

/// The words of a directive, which Open MPI separates by colons or commas. There is at least one.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string_view part : split(text, ':')) {
    if (part.empty()) words.emplace_back();
    for (const std::string_view word : split(part, ',')) words.push_back(lower_case(trim(word)));
  }
  if (words.empty()) fail(Failure::spawn, "it is empty");
  return words;
}

[[noreturn]] void refuse_modifier(std::string_view word) {
  fail(Failure::spawn, "{} is no known modifier", quote(word));
}

void apply_map_modifier(std::string_view word, Layout& layout) {
  if (word.starts_with("pe=")) {
    layout.cores_per_rank = parse_count(word.substr(3));
  } else if (word == "oversubscribe" || word == "nooversubscribe") {
    layout.oversubscribe = word == "oversubscribe";
  } else if (word == "nolocal") {
    layout.not_local = true;
  } else if (word == "display") {
    layout.display = true;
  } else {
    refuse_modifier(word);
  }
}

}  // namespace

std::optional<Level> Layout::binding_level() const {
  if (cores_per_rank > 0) return bind_to == Level::hwthread ? Level::hwthread : Level::core;
  const Level level = bind_to.value_or(map_by);
  if (level == Level::slot || level == Level::node) return {};
  return level;
}

std::string_view to_string(Level level) {
  for (const auto& [name, named] : level_names) {
    if (named == level) return name;
  }
  return "unknown level";
}

void parse_map_by(std::string_view text, Layout& layout) {
  const std::vector<std::string> words = words_of(text);
  std::size_t modifiers = 1;
  if (words[0] == "ppr") {
    if (words.size() < 3) fail(Failure::spawn, "{} lacks a number or an object, as in ppr:2:node", quote(text));
    layout.per_object = parse_count(words[1]);
    layout.map_by = parse_level(words[2]);
    if (layout.map_by == Level::slot) fail(Failure::spawn, "ppr counts by hardware objects, not by slots");
    modifiers = 3;
  } else if (words[0] == "seq") {
    layout.sequential = true;
  } else if (!words[0].empty()) {
    layout.map_by = parse_level(words[0]);
  }
  for (const std::string& word : std::span(words).subspan(modifiers)) apply_map_modifier(word, layout);
}

void parse_rank_by(std::string_view text, Layout& layout) {
  const std::vector<std::string> words = words_of(text);
  layout.rank_by = words[0] == "fill" ? Level::hwthread : parse_level(words[0]);
  if (words.size() > 1) refuse_modifier(words[1]);
}

void parse_bind_to(std::string_view text, Layout& layout) {
  const std::vector<std::string> words = words_of(text);
  layout.bind_to = words[0] == "none" ? Level::slot : parse_level(words[0]);
  for (const std::string& word : std::span(words).subspan(1)) {
    if (word == "overload-allowed" || word == "overload") {
      layout.overload = true;
    } else if (word != "no-overload" && word != "if-supported") {
      refuse_modifier(word);
    }
  }
}

}  // namespace libdpm::rte
