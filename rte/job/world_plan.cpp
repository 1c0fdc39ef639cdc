#include "rte/job/world_plan.hpp"

#include <algorithm>
#include <span>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

/// Runs such as "0x4 1x4", for four ranks on each of two hosts. They repeat until the job is full.
constexpr const char* hosts_variable = "DPM_BIRTH_WORLD_HOSTS";
constexpr const char* oversubscribed_variable = "DPM_BIRTH_WORLD_OVERSUBSCRIBED";
constexpr const char* collectives_variable = "DPM_BIRTH_WORLD_COLLECTIVES";

/// Linux refuses a variable of 128 KiB.
constexpr std::size_t longest_value = 100'000;

/// The shortest start of `hosts` that the rest repeats, by the prefix function of Knuth, Morris and Pratt.
std::span<const int> first_period(std::span<const int> hosts) {
  if (hosts.empty()) return hosts;
  std::vector<std::size_t> borders(hosts.size());
  for (std::size_t at = 1; at < hosts.size(); ++at) {
    std::size_t border = borders[at - 1];
    while (border > 0 && hosts[at] != hosts[border]) border = borders[border - 1];
    borders[at] = border + (hosts[at] == hosts[border] ? 1 : 0);
  }
  return hosts.first(hosts.size() - borders.back());
}

std::string as_runs(std::span<const int> hosts) {
  std::string text;
  for (auto run = hosts.begin(); run != hosts.end();) {
    const auto end = std::find_if(run, hosts.end(), [&](int host) { return host != *run; });
    text += fmt::format("{}{}x{}", text.empty() ? "" : " ", *run, end - run);
    run = end;
  }
  return text.size() > longest_value ? "" : text;
}

std::vector<int> read_runs(std::string_view text, int size) {
  std::vector<int> hosts;
  if (text.empty()) return hosts;
  for (const std::string_view run : split(text, ' ')) {
    const std::vector<std::string_view> fields = split(run, 'x');
    const int host = fields.size() == 2 ? parse_integer<int>(fields[0]).value_or(-1) : -1;
    const int count = host >= 0 ? parse_integer<int>(fields[1]).value_or(0) : 0;
    if (count <= 0 || count > size - std::ssize(hosts)) fail(Failure::other, "{} is malformed", hosts_variable);
    hosts.insert(hosts.end(), count, host);
  }
  const std::size_t period = hosts.size();
  hosts.resize(size);
  for (std::size_t rank = period; rank < hosts.size(); ++rank) hosts[rank] = hosts[rank - period];
  return hosts;
}

}  // namespace

Environment to_variables(const WorldPlan& plan) {
  return {{hosts_variable, as_runs(first_period(plan.hosts))},
          {oversubscribed_variable, plan.is_oversubscribed ? "1" : "0"},
          {collectives_variable, plan.collectives}};
}

WorldPlan read_world_plan(const Environment& environment, int size) {
  return {.hosts = read_runs(value_in(environment, hosts_variable), size),
          .is_oversubscribed = value_in(environment, oversubscribed_variable) == "1",
          .collectives = value_in(environment, collectives_variable)};
}

}  // namespace libdpm::rte
