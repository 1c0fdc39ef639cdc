#include "cli/allocation.hpp"

#include <fmt/ranges.h>

#include "rte/allocation/sources.hpp"
#include "rte/inspect/survey.hpp"

namespace libdpm::cli {
namespace {

using Phrases = std::vector<std::string>;

std::string listed(Phrases phrases) {
  constexpr std::size_t most = 32;
  if (const std::size_t count = phrases.size(); count > most) {
    phrases.resize(most);
    phrases.push_back(fmt::format("and {} more", count - most));
  }
  return fmt::to_string(fmt::join(phrases, ", "));
}

std::string describe_tree(JobId tree, const rte::Account& account) {
  rte::Tally taken;
  for (const rte::Tally& ranks : {account.first.value_or(rte::Tally{}), account.spawned}) {
    for (const auto& [host, count] : ranks) taken[rte::host_identity(host)] += count;
  }
  Phrases hosts;
  for (const auto* granted : {&account.allocation.hosts, &account.added}) {
    for (const rte::Host& host : *granted) {
      const auto ranks = taken.extract(rte::host_identity(host.name));
      hosts.push_back(fmt::format("{} of {} on {}", ranks ? ranks.mapped() : 0, host.slots, host.name));
    }
  }
  for (const auto& [host, ranks] : taken) hosts.push_back(fmt::format("{} on {}", ranks, rte::portable_name(host)));
  return fmt::format("tree {} holds {}{}", to_string(tree), hosts.empty() ? "none" : listed(hosts),
                     account.allocation.hosts.empty() ? "" : ", from " + account.allocation.source);
}

}  // namespace

std::string describe_allocation() {
  const rte::Allocation allocation = rte::find_allocation();
  if (allocation.hosts.empty()) return "none: spawns use the hosts that are given to the launcher, or else this host";
  Phrases hosts;
  std::int64_t slots = 0;
  for (const rte::Host& host : allocation.hosts) {
    hosts.push_back(
        fmt::format(fmt::runtime(rte::is_ipv6_address(host.name) ? "[{}]:{}" : "{}:{}"), host.name, host.slots));
    slots += host.slots;
  }
  return fmt::format("{} slots from {}: {}", slots, allocation.source, listed(hosts));
}

std::string describe_taken_slots() {
  Phrases trees;
  for (const auto& [tree, account] : rte::survey_managers().slots) trees.push_back(describe_tree(tree, account));
  return trees.empty() ? "no job on this host has taken any" : fmt::to_string(fmt::join(trees, "; "));
}

}  // namespace libdpm::cli
