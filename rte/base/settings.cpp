#include "rte/base/settings.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

constexpr std::array table{
    &settings::timeout,     &settings::link_timeout, &settings::interfaces,  &settings::transport,
    &settings::collectives, &settings::name_dir,     &settings::host_file,   &settings::other_library,
    &settings::standby,     &settings::ulfm,         &settings::log,         &settings::wrapper,
    &settings::output,      &settings::hold,         &settings::debug_ranks,
};

template <class Value>
Value require(const Setting& setting, const std::optional<Value>& value, std::string_view expected) {
  if (!value) fail(Failure::other, "{} is {}, but must be {}", setting.name, quote(setting.text()), expected);
  return *value;
}

std::optional<bool> parse_log_level(std::string_view text) {
  const std::string level = lower_case(trim(text));
  if (level != "debug" && level != "off") return {};
  return level == "debug";
}

}  // namespace

std::string Setting::text() const {
  const char* value = std::getenv(name);
  return std::string(value != nullptr && *value != '\0' ? value : fallback);
}

Seconds Setting::seconds() const { return require(*this, parse_seconds(text()), "a number of seconds"); }

bool Setting::is_on() const {
  if (kind == Kind::log_level) return require(*this, parse_log_level(text()), "debug or off");
  return require(*this, parse_switch(text()), "1 or 0");
}

std::string Setting::choice() const {
  const std::string word = lower_case(trim(text()));
  const bool is_known = std::ranges::count(split(choices, ' '), word) > 0;
  return require(*this, is_known ? std::optional(word) : std::nullopt, fmt::format("one of: {}", choices));
}

std::span<const Setting* const> settings::all() { return table; }

void settings::check_all() {
  for (const Setting* setting : table) {
    if (setting->kind == Setting::Kind::seconds) setting->seconds();
    if (setting->kind == Setting::Kind::choice) setting->choice();
    if (setting->kind == Setting::Kind::on_off || setting->kind == Setting::Kind::log_level) setting->is_on();
  }
}

}  // namespace libdpm::rte
