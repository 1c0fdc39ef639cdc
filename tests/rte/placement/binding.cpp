#include "rte/placement/binding.hpp"

#include "support/errors.hpp"

using namespace libdpm;
using namespace libdpm::rte;

namespace {

/// 16 hardware threads, two to a core, four to an L2 cache and NUMA domain, eight to a package.
const Topology& machine() {
  static const Topology topology = load_topology("package:2 l3:1 group:2 [numa] l2:1 core:2 pu:2");
  return topology;
}

struct Directives {
  std::string map_by = "slot";
  std::string bind_to;
  std::string rank_by;
};

Layout layout_of(const Directives& directives) {
  Layout layout;
  parse_map_by(directives.map_by, layout);
  if (!directives.bind_to.empty()) parse_bind_to(directives.bind_to, layout);
  if (!directives.rank_by.empty()) parse_rank_by(directives.rank_by, layout);
  return layout;
}

std::string bound(int count, const Directives& directives, const CpuLoad& others = {}) {
  std::string text;
  for (const Binding& binding : bind_ranks(machine(), layout_of(directives), count, others)) {
    text += (text.empty() ? "" : " ") + (binding.cpus.empty() ? "free" : as_ranges(binding.cpus));
  }
  return text;
}

}  // namespace

TEST_CASE("ranks go round the objects that they are mapped by, and are bound to them") {
  CHECK(bound(3, {"hwthread"}) == "0 1 2");
  CHECK(bound(3, {"core"}) == "0-1 2-3 4-5");
  CHECK(bound(3, {"L2cache"}) == "0-3 4-7 8-11");
  CHECK(bound(3, {"l3cache"}) == "0-7 8-15 0-7");
  CHECK(bound(5, {"numa"}) == "0-3 4-7 8-11 12-15 0-3");
  CHECK(bound(3, {"socket"}) == "0-7 8-15 0-7");
  CHECK(bound(2, {"node"}) == "free free");
  CHECK(bound(2, {"core", "none"}) == "free free");
}

TEST_CASE("binding may be finer or coarser than mapping") {
  CHECK(bound(4, {"package", "core"}) == "0-1 8-9 2-3 10-11");
  CHECK(bound(5, {"core", "package"}) == "0-7 0-7 0-7 0-7 8-15");
  CHECK(bound(3, {"slot", "core"}) == "0-1 2-3 4-5");
  CHECK(bound(4, {"ppr:2:package", "core"}) == "0-1 2-3 8-9 10-11");
}

TEST_CASE("PE gives each rank several cores") {
  CHECK(bound(3, {"package:PE=2"}) == "0-3 8-11 4-7");
  CHECK(bound(2, {"core:pe=3"}) == "0-5 6-11");
  CHECK(bound(2, {"slot:PE=3", "hwthread"}) == "0-2 3-5");
}

TEST_CASE("rank_by renumbers the ranks of a host") {
  CHECK(bound(4, {"package", "core", "core"}) == "0-1 2-3 8-9 10-11");
  CHECK(bound(4, {"ppr:2:package", "core", "package"}) == "0-1 8-9 2-3 10-11");
}

TEST_CASE("a job avoids the cores of other jobs, but spreads its own ranks first") {
  CpuLoad others;
  add_load(others, {0, 1, 2, 3}, 3);
  CHECK(bound(2, {"core"}, others) == "4-5 6-7");
  CHECK(bound(8, {"core"}, others) == "4-5 6-7 8-9 10-11 12-13 14-15 0-1 2-3");
}

TEST_CASE("a bound rank is told its locality") {
  CHECK(bind_ranks(machine(), layout_of({"package", "core"}), 2).at(1).locality == "SK1:L31:L22:CR4:HT8-9:NM2");
  CHECK(bind_ranks(machine(), layout_of({"package"}), 1).at(0).locality == "SK0:L30:L20-1:CR0-3:HT0-7:NM0-1");
}

TEST_CASE("a layout that the host cannot meet names its key") {
  check_fails(Failure::spawn, "bind_to: this host has cores for 8", [] { bound(9, {"slot", "core"}); });
  CHECK(bound(9, {"slot", "core:overload-allowed"}).ends_with("14-15 0-1"));
  check_fails(Failure::spawn, "map_by: this host has no l1cache", [] { bound(1, {"l1cache"}); });
}
