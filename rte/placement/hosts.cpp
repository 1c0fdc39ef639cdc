#include "rte/placement/hosts.hpp"

#include <algorithm>
#include <map>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/base/text_file.hpp"

namespace libdpm::rte {
namespace {

constexpr int slot_limit = 1 << 20;
constexpr std::size_t name_limit = 255;  // of the domain name system

/// Names end up in a launcher's arguments and files, and from there in ssh's: none may pass for an option or syntax.
std::string parse_name(std::string_view name) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           letter == '.' || letter == '-' || letter == '_';
  };
  if (name.empty() || name.size() > name_limit || name[0] == '-' || !std::ranges::all_of(name, is_plain)) {
    fail(Failure::spawn, "{} is not a host name or an IPv4 address", quote(name));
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

/// "name" or "name:slots"
Host parse_host(std::string_view text) {
  const std::size_t colon = text.find(':');
  Host host{.name = parse_name(trim(text.substr(0, colon)))};
  if (colon != std::string_view::npos) {
    host.slots = parse_slots(text.substr(colon + 1));
    host.limited = true;
  }
  return host;
}

template <class Entry>
void append(std::vector<Entry>& list, Entry entry) {
  if (list.size() == host_limit) fail(Failure::spawn, "there are more than {} hosts", host_limit);
  list.push_back(std::move(entry));
}

/// Splits at blanks, except those around "=" and ":".
std::vector<std::string> fields_of(std::string_view line) {
  std::vector<std::string> fields;
  const auto joins = [](char letter) { return letter == '=' || letter == ':'; };
  for (line = trim(line); !line.empty();) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line = trim(line.substr(word.size()));
    if (fields.empty() || !(joins(word.front()) || joins(fields.back().back()))) fields.emplace_back();
    fields.back() += word;
  }
  return fields;
}

void apply_attribute(std::string_view field, Host& host) {
  const std::size_t equals = field.find('=');
  if (equals == std::string_view::npos) {
    fail(Failure::spawn, "{} follows the host, where slots=N belongs; each host needs a line", quote(field));
  }
  const std::string name = lower_case(field.substr(0, equals));
  const std::string_view value = field.substr(equals + 1);
  if (name == "slots" || name == "cpu" || name == "count") {
    if (host.limited) fail(Failure::spawn, "the slots of {} are given twice", host.name);
    host.slots = parse_slots(value);
    host.limited = true;
  } else if (name == "max_slots" || name == "max-slots") {
    host.max_slots = parse_slots(value);
  } else if (name != "ifhn" && name != "binding" && name != "user" && name != "username" && name != "port") {
    fail(Failure::spawn, "{} is neither slots nor max_slots", quote(name));
  }
}

Host parse_host_line(std::string_view line) {
  const std::vector<std::string> fields = fields_of(line.substr(0, line.find('#')));
  // Open MPI takes user@host, but only the launcher's own settings choose the user here.
  Host host = parse_host(std::string_view(fields.at(0)).substr(fields[0].find('@') + 1));
  for (std::size_t index = 1; index < fields.size(); ++index) apply_attribute(fields[index], host);
  if (host.max_slots && !host.limited) {
    host.slots = *host.max_slots;
    host.limited = true;
  }
  if (host.max_slots && *host.max_slots < host.slots) fail(Failure::spawn, "max_slots is less than slots");
  return host;
}

/// Appends the names that "rack[1-2]n[01-03,7]" stands for, each after `prefix`.
void expand(const std::string& prefix, std::string_view pattern, std::vector<std::string>& names) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']');
  if (close == std::string_view::npos || close <= open + 1 || open == std::string_view::npos ||
      prefix.size() > name_limit) {
    return append(names, parse_name(prefix + std::string(pattern)));
  }
  for (const std::string_view range : split(pattern.substr(open + 1, close - open - 1), ',')) {
    const std::string_view from = range.substr(0, range.find('-'));
    const auto first = parse_integer<std::uint32_t>(from);
    const auto last = from == range ? first : parse_integer<std::uint32_t>(range.substr(from.size() + 1));
    if (!first || !last || *last < *first) fail(Failure::spawn, "{} is not a range of numbers", quote(range));
    for (std::uint64_t number = *first; number <= *last; ++number) {
      const std::string start = fmt::format("{}{}{:0{}}", prefix, pattern.substr(0, open), number, from.size());
      expand(start, pattern.substr(close + 1), names);
    }
  }
}

std::vector<std::string> expand_names(std::string_view list) {
  std::vector<std::string> names;
  bool in_brackets = false;
  for (std::size_t start = 0, end = 0; end <= list.size(); ++end) {
    if (end == list.size() || (list[end] == ',' && !in_brackets)) {
      expand("", list.substr(start, end - start), names);
      start = end + 1;
    } else if (list[end] == '[' || list[end] == ']') {
      in_brackets = list[end] == '[';
    }
  }
  return names;
}

}  // namespace

std::vector<Host> parse_host_list(std::string_view text) {
  std::vector<Host> hosts;
  for (const std::string_view entry : split(text, ',')) {
    if (!trim(entry).empty()) append(hosts, parse_host(entry));
  }
  if (hosts.empty()) fail(Failure::spawn, "it names no host");
  return hosts;
}

std::vector<Host> parse_host_file(std::string_view text) {
  std::vector<Host> hosts;
  for_each_line(text, [&](std::string_view line) { append(hosts, parse_host_line(line)); });
  if (hosts.empty()) fail(Failure::spawn, "it names no host");
  return hosts;
}

std::vector<Host> parse_slurm_hosts(std::string_view names, std::string_view counts) {
  std::vector<int> slots;
  for (const std::string_view entry : split(counts, ',')) {
    const std::size_t times = entry.ends_with(')') ? entry.find("(x") : std::string_view::npos;
    const int each = parse_slots(entry.substr(0, times));
    int repeats = times == std::string_view::npos ? 1 : parse_slots(entry.substr(times + 2, entry.size() - times - 3));
    for (; repeats > 0; --repeats) append(slots, each);
  }
  std::vector<Host> hosts;
  for (std::string& name : expand_names(names)) hosts.push_back({.name = std::move(name), .limited = true});
  if (hosts.size() != slots.size()) fail(Failure::spawn, "{} hosts come with {} counts", hosts.size(), slots.size());
  for (std::size_t index = 0; index < hosts.size(); ++index) hosts[index].slots = slots[index];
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
  }
  return hosts;
}

}  // namespace libdpm::rte
