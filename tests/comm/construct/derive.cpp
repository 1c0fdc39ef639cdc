#include "comm/construct/derive.hpp"

#include <doctest/doctest.h>

#include "comm/construct/recovery.hpp"
#include "comm/run/steps.hpp"
#include "support/processes.hpp"

using namespace libdpm;
using namespace libdpm::comm;

TEST_CASE("a split orders each colour by key, and leaves out a rank without one") {
  Processes processes(5);
  processes.together([](const CommunicatorPtr& all) {
    const int rank = all->rank();
    const CommunicatorPtr part = split(*all, rank == 4 ? std::nullopt : std::optional(rank % 2), -rank, {});
    REQUIRE((part == nullptr) == (rank == 4));
    if (!part) return;
    CHECK(gather_from_all(part->shape(), part->next_scope(), rank) == std::vector{rank % 2 + 2, rank % 2});
  });
}

TEST_CASE("a constructor fails on every survivor of a death") {
  Processes processes(4);
  processes.kill(1);
  processes.together([](const CommunicatorPtr& all) {
    CHECK_THROWS_AS(duplicate(all, {}).finish(all->engine(), Expecting::data), Error);
  });
}

TEST_CASE("survivors shrink a revoked communicator, and agree on the new one") {
  Processes processes(5);
  processes.kill(0);
  revoke(*processes[3]);
  processes.together([](const CommunicatorPtr& all) {
    const CommunicatorPtr rest = shrink(all, {}).finish(all->engine(), Expecting::data);
    CHECK(rest->size() == 4);
    CHECK(rest->rank() == all->rank() - 1);
    const AgreedFlag agreed = agree_on_flag(rest, ~(1 << rest->rank()), {}).finish(all->engine(), Expecting::data);
    CHECK(agreed.flag == ~0b1111);
    CHECK(!agreed.problem);
  });
}
