#include "comm/coll/selection.hpp"

#include <doctest/doctest.h>

#include <fstream>
#include <set>

#include "group/algebra.hpp"
#include "rte/base/codec.hpp"
#include "support/random_types.hpp"

using namespace libdpm;
using namespace libdpm::comm;

namespace {

HostMap map_of(const std::vector<int>& host_of, int first = 0, int end = -1) {
  HostMap::Builder builder;
  for (int rank = first; rank < (end < 0 ? std::ssize(host_of) : end); ++rank) builder.add(host_of[rank], rank, 1);
  return builder.finish();
}

void check_map(const HostMap& map, const std::vector<int>& host_of) {
  std::vector<int> ids;
  std::map<int, int> seen;
  for (int rank = 0; rank < std::ssize(host_of); ++rank) {
    const int index = seen[host_of[rank]]++;
    if (index == 0) ids.push_back(host_of[rank]);
    const int host = std::ranges::find(ids, host_of[rank]) - ids.begin();
    REQUIRE(map.place_of(rank).host == host);
    REQUIRE(map.place_of(rank).index == index);
    REQUIRE(map.rank(host, index) == rank);
  }
  REQUIRE(map.hosts() == std::ssize(ids));
  for (int host = 0; host < map.hosts(); ++host) REQUIRE(map.ranks_on(host) == seen[ids[host]]);
}

std::string complaint_about(std::string_view text) {
  try {
    static_cast<void>(ForcedAlgorithms(text));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace

TEST_CASE("a host map knows each rank's place, also when joined from two and when narrowed to a subgroup") {
  Dice dice(4);
  for (int trial = 0; trial < 200; ++trial) {
    const int size = dice.between(2, 30);
    const std::vector<int> host_of = dice.numbers(size, 0, dice.below(5));
    const int cut = dice.between(1, size - 1);
    HostMap::Builder builder;
    builder.add(map_of(host_of, 0, cut));
    builder.add(map_of(host_of, cut));
    const HostMap map = builder.finish();
    check_map(map, host_of);
    CHECK(rte::encode(map) == rte::encode(map_of(host_of)));

    std::vector<int> ranks(size), hosts;
    std::iota(ranks.begin(), ranks.end(), 0);
    std::shuffle(ranks.begin(), ranks.end(), std::mt19937(trial));
    ranks.resize(dice.between(1, size));
    for (const int rank : ranks) hosts.push_back(host_of[rank]);  // NOLINT(performance-inefficient-vector-operation)
    const Group whole(std::array{Run{JobId{2}, 0, cut}, Run{JobId{1}, 5, size - cut}});
    check_map(map.for_subgroup(whole, select(whole, ranks)), hosts);
  }
}

TEST_CASE("a regular placement takes no memory for each rank") {
  constexpr int hosts = 16, size = 16384;
  for (const int block : {1, 4, size / hosts}) {
    std::vector<int> host_of(size);
    for (int rank = 0; rank < size; ++rank) host_of[rank] = rank / block % hosts;
    const HostMap map = map_of(host_of);
    CHECK(rte::encode(map).size() <= 32 * hosts + 40);
    CHECK(map.is_block_placement() == (block == size / hosts));
  }
}

TEST_CASE("the table selects only algorithms that the collective has") {
  const Tuning one_host, oversubscribed{.is_oversubscribed = true};
  const Tuning block{map_of({0, 0, 1, 1})}, cyclic{map_of({0, 1, 0, 1})};
  for (int number = 0; number < family_count; ++number) {
    const auto family = static_cast<Family>(number);
    std::set<Algorithm> selected;
    for (const Tuning* tuning : {static_cast<const Tuning*>(nullptr), &one_host, &oversubscribed, &block, &cyclic}) {
      for (const int ranks : {1, 2, 3, 4, 8, 9, 16, 17, 64, 65, 1 << 20}) {
        for (std::size_t bytes = 1; bytes < 1 << 30; bytes *= 4) {
          for (const bool commutes : {false, true}) {
            selected.insert(select_algorithm(family, {locality_of(tuning), ranks, bytes, commutes, tuning}));
          }
        }
      }
    }
    CHECK(std::ranges::equal(selected, algorithms_of(family)));
  }
}

TEST_CASE("the docs list each family's algorithms, which is where the differential test finds them") {
  std::ifstream file(DPM_SOURCE_DIR "/docs/collectives.md");
  std::string line;
  while (std::getline(file, line) && !line.starts_with("| `barrier`")) continue;
  for (int number = 0; number < family_count; ++number, std::getline(file, line)) {
    const auto family = static_cast<Family>(number);
    std::string names;
    for (const Algorithm algorithm : algorithms_of(family)) names += fmt::format(" `{}`", name_of(algorithm));
    CHECK_MESSAGE((line.starts_with(fmt::format("| `{}` |", name_of(family))) && line.ends_with("|" + names + " |")),
                  line);
  }
}

TEST_CASE("a tiny all-to-all does not go from each host to each other if they are many and have few ranks") {
  const auto selected = [](int hosts, int on_each) {
    HostMap::Builder builder;
    for (int host = 0; host < hosts; ++host) builder.add(host, host * on_each, on_each);
    const Tuning tuning{builder.finish()};
    return select_algorithm(Family::alltoall, {locality_of(&tuning), hosts * on_each, 8, true, &tuning});
  };
  CHECK(selected(256, 4) == Algorithm::bruck);
  CHECK(selected(16, 4) == Algorithm::node_aware);
  CHECK(selected(1024, 64) == Algorithm::node_aware);
}

TEST_CASE("a forced algorithm is taken unless it would be wrong") {
  const ForcedAlgorithms forced("allreduce=ring,scan=node_aware");
  const Tuning block{map_of({0, 0, 1, 1}), false, forced}, cyclic{map_of({0, 1, 0, 1}), false, forced};
  CHECK(select_algorithm(Family::allreduce, {Locality::cluster, 4, 8, true, &block}) == Algorithm::ring);
  CHECK(select_algorithm(Family::allreduce, {Locality::cluster, 4, 8, false, &block}) != Algorithm::ring);
  CHECK(select_algorithm(Family::scan, {Locality::cluster, 4, 1 << 30, true, &block}) == Algorithm::node_aware);
  CHECK(select_algorithm(Family::scan, {Locality::cluster, 4, 8, true, &cyclic}) != Algorithm::node_aware);
}

TEST_CASE("forced algorithms may be written loosely, and a mistake is named") {
  CHECK(ForcedAlgorithms(" Bcast = BINOMIAL ,\tscan=chain,, gather=auto,scan=chain\r\n").bits() ==
        ForcedAlgorithms("scan=chain,bcast=binomial").bits());
  CHECK(ForcedAlgorithms("").bits() == 0);
  for (const auto& [text, words] : {std::pair{"ring", "must be a list like"},
                                    {"bcast=linear scan=chain", "must be a list like"},
                                    {"broadcast=linear", "one of: barrier bcast"},
                                    {"barrier=ring", "one of: auto linear dissemination node_aware"},
                                    {"bcast=", "one of: auto"},
                                    {"bcast=auto,bcast=linear", "two algorithms, auto and linear"}}) {
    const std::string complaint = complaint_about(text);
    CHECK_MESSAGE(complaint.find(words) != std::string::npos, complaint);
  }
}
