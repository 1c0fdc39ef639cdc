#include "comm/coll/selection.hpp"

#include <bit>

#include "comm/coll/selection_table.hpp"

namespace libdpm::comm {
namespace {

using selection_table::Rule, selection_table::rules;

constexpr auto first_rules = [] {
  std::array<const Rule*, family_count> first{};
  for (std::size_t index = std::size(rules); index > 0; --index) {
    first[static_cast<int>(rules[index - 1].family)] = &rules[index - 1];
  }
  return first;
}();

constexpr bool fits(const Rule& rule, Locality locality, int ranks, std::size_t bytes) {
  return (rule.localities & static_cast<int>(locality)) != 0 && ranks <= rule.most_ranks && bytes <= rule.most_bytes;
}

bool is_possible(Family family, Algorithm algorithm, const SelectionInput& given) {
  using enum Algorithm;
  const bool reduces = family >= Family::reduce;
  if (algorithm == ring) return !reduces || given.commutes;
  if (algorithm == recursive_doubling) return reduces || std::has_single_bit<unsigned>(given.ranks);
  if (algorithm != node_aware && algorithm != multi_leader) return true;
  if (given.tuning == nullptr || !given.tuning->hosts) return false;
  // These combine the operands in host order.
  return !reduces || given.tuning->hosts->is_block_placement() || (given.commutes && family != Family::scan);
}

}  // namespace

Locality locality_of(const Tuning* tuning) {
  if (tuning == nullptr) return Locality::network;
  if (!tuning->hosts) return tuning->is_oversubscribed ? Locality::oversubscribed_host : Locality::one_host;
  const HostMap& map = *tuning->hosts;
  const int ranks = map.position(map.hosts()), on_each = ranks / map.hosts();
  if (ranks == map.hosts()) return Locality::network;
  return on_each <= 8 && map.hosts() >= 16 * on_each ? Locality::wide_cluster : Locality::cluster;
}

Algorithm select_algorithm(Family family, const SelectionInput& given) {
  const Algorithm forced = given.tuning != nullptr ? given.tuning->forced[family] : Algorithm::automatic;
  if (forced != Algorithm::automatic && is_possible(family, forced, given)) return forced;
  const Rule* rule = first_rules[static_cast<int>(family)];
  while (!fits(*rule, given.locality, given.ranks, given.bytes) || !is_possible(family, rule->algorithm, given)) ++rule;
  return rule->algorithm;
}

}  // namespace libdpm::comm
