#include "comm/engine/yielding.hpp"

#include <doctest/doctest.h>

using namespace libdpm;
using namespace std::chrono_literals;

namespace {

long never_switched() { return 0; }

/// How much of a second a thread that always waits spends in yields of that length.
Clock::duration time_yielded(Clock::duration each) {
  comm::YieldPolicy policy;
  Clock::duration yielded{};
  const Clock::time_point start(1h);
  for (Clock::time_point now = start; now < start + 1s; now += 1us) {
    if (!policy.allows(now)) continue;
    policy.record(now, now + each, never_switched);
    now += each;
    yielded += each;
  }
  return yielded;
}

}  // namespace

TEST_CASE("a waiting thread keeps yielding to processes that take turns") { CHECK(time_yielded(99us) == 990ms); }

TEST_CASE("a waiting thread soon stops yielding to a process that computes") { CHECK(time_yielded(4ms) < 70ms); }

TEST_CASE("long yields that are far apart bar nothing") {
  comm::YieldPolicy policy;
  for (Clock::time_point now(1h); now < Clock::time_point(1h + 1s); now += 20ms) {
    policy.record(now, now + 4ms, never_switched);
    CHECK(policy.allows(now + 4ms));
  }
}

TEST_CASE("a core counts as shared while yields run others, however long a yield takes on the machine") {
  for (const Clock::duration each : {200ns, 2'000ns, 20'000ns}) {
    comm::YieldPolicy policy;
    Clock::time_point now(1h);
    long switches = 0;
    const auto is_shared_when_switching = [&](int in_a_hundred) {
      bool is_shared = false;
      for (int yield = 0; yield < 100; ++yield, now += each) {
        switches += (yield + 1) * in_a_hundred / 100 - yield * in_a_hundred / 100;
        is_shared = policy.record(now, now + each, [&] { return switches; });
      }
      return is_shared;
    };
    CHECK_FALSE(is_shared_when_switching(0));
    CHECK(is_shared_when_switching(100));
    CHECK_FALSE(is_shared_when_switching(5));
    CHECK(is_shared_when_switching(50));
  }
}
