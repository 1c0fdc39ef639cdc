// Apart from the other batch formats, since the JSON library is slow to compile.

#include <nlohmann/json.hpp>

#include <map>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/hosts/batch_formats.hpp"

namespace libdpm::rte {
namespace {

struct IdRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// "0-3,8", with or without brackets (Flux RFC 22).
std::vector<IdRange> parse_id_set(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<IdRange> ranges;
  for (const std::string_view range : split(text, ',')) {
    const std::string_view from = range.substr(0, range.find('-'));
    const auto first = parse_integer<std::uint32_t>(from);
    const auto last = from == range ? first : parse_integer<std::uint32_t>(range.substr(from.size() + 1));
    if (!first || !last || *last < *first) fail(Failure::spawn, "{} is not a range of numbers", quote(range));
    ranges.push_back({*first, *last});
  }
  return ranges;
}

/// By the rank of Flux's broker on each node.
std::map<std::int64_t, int> count_cores(const nlohmann::json& entries) {
  std::map<std::int64_t, int> cores;
  for (const nlohmann::json& entry : entries) {
    std::int64_t count = 0;
    for (const IdRange& range : parse_id_set(entry.at("children").at("core").get<std::string>())) {
      count = std::min<std::int64_t>(count + range.last - range.first + 1, slot_limit);
    }
    for (const IdRange& range : parse_id_set(entry.at("rank").get<std::string>())) {
      for (std::int64_t rank = range.first; rank <= range.last; ++rank) {
        if (cores.size() == host_limit) fail(Failure::spawn, "there are more than {} hosts", host_limit);
        if (!cores.emplace(rank, count).second) fail(Failure::spawn, "rank {} is listed twice", rank);
      }
    }
  }
  return cores;
}

}  // namespace

std::vector<Host> parse_flux_resources(std::string_view text) {
  try {
    const nlohmann::json resources = nlohmann::json::parse(text);
    if (resources.at("version") != 1) fail(Failure::spawn, "the resource set is not of version 1");
    const nlohmann::json& execution = resources.at("execution");
    std::vector<Host> hosts;
    for (const nlohmann::json& list : execution.at("nodelist")) {
      for (Host& host : expand_host_ranges(list.get<std::string>())) add_host(hosts, std::move(host));
    }
    const std::map<std::int64_t, int> cores = count_cores(execution.at("R_lite"));
    if (hosts.size() != cores.size()) fail(Failure::spawn, "{} hosts come with {} ranks", hosts.size(), cores.size());
    auto host = hosts.begin();
    for (const auto& [rank, count] : cores) (host++)->slots = count;
    return merge_hosts(hosts);
  } catch (const nlohmann::json::exception& problem) {
    fail(Failure::spawn, "it is not a resource set: {}", quote(problem.what()));
  }
}

}  // namespace libdpm::rte
