#include "rte/hosts/batch_formats.hpp"

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/base/text_file.hpp"

namespace libdpm::rte {
namespace {

/// Each stands for a character of the name at least, and a name has 255 at most.
constexpr int bracket_limit = 255;

/// Adds the names that "rack[1-2]n[01-03,7]" stands for, each after `prefix`.
void expand(const std::string& prefix, std::string_view pattern, std::vector<Host>& hosts) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']');
  if (close == std::string_view::npos || close <= open + 1 || open == std::string_view::npos ||
      prefix.size() > bracket_limit) {
    return add_host(hosts, {.name = parse_host_name(prefix + std::string(pattern)), .limited = true});
  }
  for (const std::string_view range : split(pattern.substr(open + 1, close - open - 1), ',')) {
    const std::string_view from = range.substr(0, range.find('-'));
    const auto first = parse_integer<std::uint32_t>(from);
    const auto last = from == range ? first : parse_integer<std::uint32_t>(range.substr(from.size() + 1));
    if (!first || !last || *last < *first) fail(Failure::spawn, "{} is not a range of numbers", quote(range));
    for (std::uint64_t number = *first; number <= *last; ++number) {
      const std::string start = fmt::format("{}{}{:0{}}", prefix, pattern.substr(0, open), number, from.size());
      expand(start, pattern.substr(close + 1), hosts);
    }
  }
}

Host counted_host(std::string_view name, int slots) {
  return {.name = parse_host_name(name), .slots = slots, .limited = true};
}

}  // namespace

std::vector<Host> expand_host_ranges(std::string_view list) {
  std::vector<Host> hosts;
  bool in_brackets = false;
  for (std::size_t start = 0, end = 0; end <= list.size(); ++end) {
    if (end == list.size() || (list[end] == ',' && !in_brackets)) {
      expand("", trim(list.substr(start, end - start)), hosts);
      start = end + 1;
    } else if (list[end] == '[' || list[end] == ']') {
      in_brackets = list[end] == '[';
    }
  }
  return hosts;
}

std::vector<Host> parse_slurm_hosts(std::string_view names, std::string_view counts) {
  std::vector<Host> hosts = expand_host_ranges(names);
  std::size_t counted = 0;
  for (const std::string_view entry : split(trim(counts), ',')) {
    const std::size_t times = entry.ends_with(')') ? entry.find("(x") : std::string_view::npos;
    const int each = parse_slots(entry.substr(0, times));
    const int repeats =
        times == std::string_view::npos ? 1 : parse_slots(entry.substr(times + 2, entry.size() - times - 3));
    for (std::size_t at = counted; at < std::min(counted + repeats, hosts.size()); ++at) hosts[at].slots = each;
    counted += repeats;
  }
  if (hosts.size() != counted) fail(Failure::spawn, "{} hosts come with {} counts", hosts.size(), counted);
  return hosts;
}

std::vector<Host> parse_node_file(std::string_view text) {
  std::vector<Host> hosts;
  for_each_line(text, [&](std::string_view line) {
    const std::vector<std::string_view> words = words_in(line);
    if (words.size() > 1) fail(Failure::spawn, "{} follows the host, which must be alone on its line", quote(words[1]));
    // A large job has more slots than a list may have entries.
    if (!hosts.empty() && hosts.back().name == words.at(0) && hosts.back().slots < slot_limit) {
      ++hosts.back().slots;
    } else {
      add_host(hosts, counted_host(words.at(0), 1));
    }
  });
  return merge_hosts(hosts);
}

std::vector<Host> parse_lsf_hosts(std::string_view text) {
  const std::vector<std::string_view> words = words_in(text);
  std::vector<Host> hosts;
  for (std::size_t at = 0; at < words.size(); at += 2) {
    if (at + 1 == words.size()) fail(Failure::spawn, "{} lacks its number of slots", quote(words[at]));
    add_host(hosts, counted_host(words[at], parse_slots(words[at + 1])));
  }
  return merge_hosts(hosts);
}

std::vector<Host> parse_pe_hostfile(std::string_view text) {
  std::vector<Host> hosts;
  for_each_line(text, [&](std::string_view line) {
    const std::vector<std::string_view> words = words_in(line);
    if (words.size() < 2) fail(Failure::spawn, "{} lacks its number of slots", quote(line));
    add_host(hosts, counted_host(words[0], parse_slots(words[1])));
  });
  return merge_hosts(hosts);
}

}  // namespace libdpm::rte
