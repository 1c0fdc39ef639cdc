#include "rte/hosts/hosts.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/base/text_file.hpp"

namespace libdpm::rte {
namespace {

constexpr std::size_t name_limit = 255;  // of the domain name system
constexpr std::string_view empty_hosts = "+e";

/// Names end up in a launcher's arguments and files, and from there in ssh's: none may pass for an option or syntax.
bool is_plain(std::string_view name, std::string_view punctuation) {
  const auto is_allowed = [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           punctuation.find(letter) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= name_limit && name[0] != '-' && std::ranges::all_of(name, is_allowed);
}

std::string parse_user(std::string_view name) {
  if (!is_plain(name, ".-_@")) fail(Failure::spawn, "{} is not a user's name", quote(name));
  return std::string(name);
}

int parse_port(std::string_view text) {
  const int port = parse_integer<std::uint16_t>(text).value_or(0);
  if (port == 0) fail(Failure::spawn, "{} is not a port from 1 to 65535", quote(text));
  return port;
}

/// The N of "+nN".
std::optional<std::uint32_t> position_in(std::string_view name) {
  return name.starts_with("+n") ? parse_integer<std::uint32_t>(name.substr(2)) : std::nullopt;
}

std::string parse_name_or_place(std::string_view name) {
  if (name.starts_with('[') && name.ends_with(']') && is_ipv6_address(name.substr(1, name.size() - 2))) {
    return std::string(name.substr(1, name.size() - 2));
  }
  if (!name.starts_with('+')) return parse_host_name(name);
  std::string place = lower_case(name);
  if (place != empty_hosts && !position_in(place)) fail(Failure::spawn, "{} is neither +nNUMBER nor +e", quote(name));
  return place;
}

/// "name" or "name:slots", with or without "user@" before it.
Host parse_host(std::string_view text) {
  Host host;
  text = trim(text);
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    host.login.user = parse_user(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  const std::size_t colon =
      is_ipv6_address(text) ? std::string_view::npos : text.find(':', text.starts_with('[') ? text.find(']') : 0);
  host.name = parse_name_or_place(trim(text.substr(0, colon)));
  if (colon != std::string_view::npos) {
    host.slots = parse_slots(text.substr(colon + 1));
    host.limited = true;
  }
  return host;
}

/// Splits at blanks, except those around "=" and before a number of slots.
std::vector<std::string> fields_of(std::string_view line) {
  std::vector<std::string> fields;
  const auto joins = [](char letter) { return letter == '=' || letter == ':'; };
  for (const std::string_view word : words_in(line)) {
    if (fields.empty() || is_ipv6_address(fields.back()) || !(joins(word.front()) || joins(fields.back().back()))) {
      fields.emplace_back();
    }
    fields.back() += word;
  }
  return fields;
}

void apply_attribute(std::string_view field, Host& host) {
  const std::size_t equals = field.find('=');
  if (equals == std::string_view::npos) {
    fail(Failure::spawn, "{} follows the host, where slots=N belongs; each host needs a line", quote(field));
  }
  std::string name = lower_case(field.substr(0, equals));
  std::ranges::replace(name, '-', '_');
  const auto is_among = [&](std::initializer_list<std::string_view> names) { return std::ranges::count(names, name); };
  const std::string_view value = field.substr(equals + 1);
  if (is_among({"slots", "cpu", "count"})) {
    if (host.limited) fail(Failure::spawn, "the slots of {} are given twice", host.name);
    host.slots = parse_slots(value);
    host.limited = true;
  } else if (is_among({"max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max"})) {
    host.max_slots = parse_slots(value);
  } else if (is_among({"user", "username", "user_name"})) {
    host.login.user = parse_user(value);
  } else if (name == "port") {
    host.login.port = parse_port(value);
  } else if (!is_among({"ifhn", "binding"})) {
    fail(Failure::spawn, "{} is none of slots, max_slots, user and port", quote(field.substr(0, equals)));
  }
}

Host parse_host_line(std::string_view line) {
  const std::vector<std::string> fields = fields_of(line);
  Host host = parse_host(fields.empty() ? "" : fields.front());
  for (std::size_t index = 1; index < fields.size(); ++index) apply_attribute(fields[index], host);
  if (host.max_slots && !host.limited) {
    host.slots = *host.max_slots;
    host.limited = true;
  }
  if (host.max_slots && *host.max_slots < host.slots) fail(Failure::spawn, "max_slots is less than slots");
  return host;
}

}  // namespace

std::string parse_host_name(std::string_view name) {
  if (!is_plain(name, ".-_") && !is_ipv6_address(name)) {
    fail(Failure::spawn, "{} is not a host name or an IP address", quote(name));
  }
  return std::string(name);
}

int parse_slots(std::string_view text) {
  const auto slots = parse_integer<int>(trim(text));
  if (!slots || *slots < 0 || *slots > slot_limit) {
    fail(Failure::spawn, "{} is not a number of slots from 0 to {}", quote(text), slot_limit);
  }
  return *slots;
}

void add_host(std::vector<Host>& hosts, Host host) {
  if (hosts.size() == host_limit) fail(Failure::spawn, "there are more than {} hosts", host_limit);
  hosts.push_back(std::move(host));
}

std::vector<std::string_view> words_in(std::string_view line) {
  std::vector<std::string_view> words;
  for (line = trim(line.substr(0, line.find('#'))); !line.empty(); line = trim(line.substr(words.back().size()))) {
    words.push_back(line.substr(0, line.find_first_of(" \t\r\n")));
  }
  return words;
}

std::vector<Host> parse_host_list(std::string_view text) {
  std::vector<Host> hosts;
  for (const std::string_view entry : split(text, ',')) {
    if (!trim(entry).empty()) add_host(hosts, parse_host(entry));
  }
  if (hosts.empty()) fail(Failure::spawn, "it names no host");
  return hosts;
}

std::vector<Host> parse_host_file(std::string_view text) {
  std::vector<Host> hosts;
  std::set<std::string> excluded;
  for_each_line(text, [&](std::string_view line) {
    if (!line.starts_with('^')) return add_host(hosts, parse_host_line(line));
    excluded.insert(host_identity(parse_host_line(line.substr(1)).name));
  });
  std::erase_if(hosts, [&](const Host& host) { return excluded.contains(host_identity(host.name)); });
  return hosts;
}

std::vector<Host> read_hosts(const std::string& path, std::vector<Host> (*parse)(std::string_view)) {
  const std::string text = read_text_file(path);
  try {
    return parse(text);
  } catch (const Error& error) {
    fail(Failure::spawn, "{}: {}", quote(path), error.what());
  }
}

std::vector<Host> resolve_relative_hosts(const std::vector<Host>& entries, const std::vector<Host>& listed,
                                         const std::vector<Host>& empty) {
  std::vector<Host> placed = entries;
  std::set<std::string> named;
  for (Host& entry : placed) {
    if (const auto position = position_in(entry.name)) {
      if (*position >= listed.size()) {
        fail(Failure::spawn, "{} counts from 0, and there are only {} hosts", entry.name, listed.size());
      }
      entry.name = listed[*position].name;
    }
    named.insert(host_identity(entry.name));
  }

  std::vector<Host> hosts;
  auto next = empty.begin();
  for (const Host& entry : placed) {
    if (entry.name != empty_hosts) {
      add_host(hosts, entry);
      continue;
    }
    int found = 0;
    for (; next != empty.end() && (!entry.limited || found < entry.slots); ++next) {
      if (named.contains(host_identity(next->name))) continue;
      add_host(hosts, {.name = next->name, .login = entry.login});
      ++found;
    }
    if (found < std::max(entry.slots, 1)) {
      fail(Failure::spawn, "+e asks for {} empty hosts, and there are {}", entry.slots, found);
    }
  }
  return hosts;
}

std::vector<Host> merge_hosts(const std::vector<Host>& entries) {
  std::vector<Host> hosts;
  std::map<std::string, std::size_t> positions;
  for (const Host& entry : entries) {
    const auto [position, is_new] = positions.emplace(host_identity(entry.name), hosts.size());
    if (is_new) {
      hosts.push_back(entry);
      continue;
    }
    Host& host = hosts[position->second];
    if (host.max_slots || entry.max_slots) {
      host.max_slots =
          std::min(host.max_slots.value_or(host.slots) + entry.max_slots.value_or(entry.slots), slot_limit);
    }
    host.slots = std::min(host.slots + entry.slots, slot_limit);
    host.limited = host.limited || entry.limited;
    if (host.login == Login{}) host.login = entry.login;
  }
  return hosts;
}

}  // namespace libdpm::rte
