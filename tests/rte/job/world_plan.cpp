#include "rte/job/world_plan.hpp"

#include <doctest/doctest.h>

#include <random>

#include "rte/base/error.hpp"

using namespace libdpm;
using namespace libdpm::rte;

namespace {

WorldPlan placed(int size, auto&& host_of) {
  WorldPlan plan{.is_oversubscribed = true, .collectives = "bcast=chain"};
  for (int rank = 0; rank < size; ++rank) plan.hosts.push_back(host_of(rank));
  return plan;
}

std::size_t bytes_in(const Environment& variables) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : variables) bytes += value.size();
  return bytes;
}

}  // namespace

TEST_CASE("a world's plan comes through its variables unchanged") {
  std::mt19937 random(1);
  for (int size = 1; size < 200; ++size) {
    const WorldPlan plan = placed(size, [&](int) { return static_cast<int>(random() % (1 + size % 4)); });
    CHECK(read_world_plan(to_variables(plan), size) == plan);
  }
}

TEST_CASE("block and cyclic placements take a few bytes for each host") {
  constexpr int size = 100'003;
  constexpr int hosts = 100;
  for (const int block : {1, 8, size / hosts + 1}) {
    const WorldPlan plan = placed(size, [&](int rank) { return rank / block % hosts; });
    CHECK(bytes_in(to_variables(plan)) < 10 * hosts);
    CHECK(read_world_plan(to_variables(plan), size) == plan);
  }
}

TEST_CASE("a placement that no variable can hold is left out") {
  constexpr int size = 100'000;
  std::mt19937 random(1);
  const WorldPlan plan = placed(size, [&](int) { return static_cast<int>(random() % 1000); });
  CHECK(read_world_plan(to_variables(plan), size).hosts.empty());
}

TEST_CASE("a malformed plan is refused") {
  for (const char* text : {"0", "0x0", "x1", "-1x1", "0x5", "0x2 1x3", "0x1x1"}) {
    CHECK_THROWS_AS(read_world_plan({{"DPM_BIRTH_WORLD_HOSTS", text}}, 4), Error);
  }
}
