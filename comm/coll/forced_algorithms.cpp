// The names of the algorithms, and the setting that forces them.

#include <fmt/ranges.h>

#include <algorithm>

#include "comm/coll/selection.hpp"
#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::comm {
namespace {

constexpr std::array<std::string_view, family_count> family_names{
    "barrier",  "bcast",     "gather", "gatherv",   "scatter",        "scatterv", "allgather",
    "alltoall", "alltoallv", "reduce", "allreduce", "reduce_scatter", "scan"};

constexpr std::array<std::string_view, static_cast<int>(Algorithm::multi_leader) + 1> algorithm_names{
    "auto",
    "linear",
    "binomial",
    "pipelined_tree",
    "chain",
    "ring",
    "pairwise",
    "dissemination",
    "bruck",
    "recursive_doubling",
    "recursive_halving",
    "scatter_allgather",
    "through_root",
    "padded",
    "node_aware",
    "multi_leader"};

Family family_named(const std::string& name) {
  const auto* found = std::ranges::find(family_names, name);
  if (found == family_names.end()) {
    fail(Failure::other, "DPM_COLLECTIVES names the collective {}, but that must be one of: {}", quote(name),
         fmt::join(family_names, " "));
  }
  return static_cast<Family>(found - family_names.begin());
}

Algorithm algorithm_named(Family family, const std::string& name) {
  std::string names(name_of(Algorithm::automatic));
  if (name == names) return Algorithm::automatic;
  for (const Algorithm algorithm : algorithms_of(family)) {
    if (name_of(algorithm) == name) return algorithm;
    names += fmt::format(" {}", name_of(algorithm));
  }
  fail(Failure::other, "DPM_COLLECTIVES gives {} the algorithm {}, but that must be one of: {}", name_of(family),
       quote(name), names);
}

}  // namespace

std::string_view name_of(Family family) { return family_names[static_cast<int>(family)]; }
std::string_view name_of(Algorithm algorithm) { return algorithm_names[static_cast<int>(algorithm)]; }

std::vector<Algorithm> algorithms_of(Family family) {
  using enum Algorithm;
  switch (family) {
    case Family::barrier:
      return {linear, dissemination, node_aware};
    case Family::bcast:
      return {linear, binomial, pipelined_tree, scatter_allgather, node_aware};
    case Family::gather:
    case Family::scatter:
      return {linear, binomial, node_aware};
    case Family::gatherv:
    case Family::scatterv:
      return {linear, padded};
    case Family::allgather:
      return {linear, ring, bruck, recursive_doubling, through_root, node_aware};
    case Family::alltoall:
      return {linear, pairwise, bruck, node_aware};
    case Family::alltoallv:
      return {linear, pairwise, padded};
    case Family::reduce:
      return {linear, binomial, pipelined_tree, pairwise, recursive_halving, node_aware, multi_leader};
    case Family::allreduce:
      return {ring, pairwise, recursive_doubling, recursive_halving, through_root, node_aware, multi_leader};
    case Family::reduce_scatter:
      return {ring, pairwise, recursive_halving, through_root, multi_leader};
    case Family::scan:
      return {chain, recursive_doubling, recursive_halving, node_aware, multi_leader};
  }
  return {};
}

ForcedAlgorithms::ForcedAlgorithms(std::string_view text) {
  std::uint64_t given = 0;
  for (const std::string_view entry : rte::split(text, ',')) {
    if (rte::trim(entry).empty()) continue;
    const std::vector<std::string_view> words = rte::split(entry, '=');
    if (words.size() != 2) {
      fail(Failure::other, "DPM_COLLECTIVES has {}, but must be a list like \"bcast=binomial,allreduce=ring\"",
           quote(rte::trim(entry)));
    }
    const Family family = family_named(rte::lower_case(rte::trim(words[0])));
    const Algorithm algorithm = algorithm_named(family, rte::lower_case(rte::trim(words[1])));
    if ((given & mask_of(family)) != 0 && (*this)[family] != algorithm) {
      fail(Failure::other, "DPM_COLLECTIVES gives {} two algorithms, {} and {}", name_of(family),
           name_of((*this)[family]), name_of(algorithm));
    }
    given |= mask_of(family);
    force(family, algorithm);
  }
}

}  // namespace libdpm::comm
