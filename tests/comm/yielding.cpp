#include "comm/engine/yielding.hpp"

#include <doctest/doctest.h>

using namespace libdpm;
using namespace std::chrono_literals;

namespace {

/// How much of a second a thread that always waits spends in yields of that length.
Clock::duration time_yielded(Clock::duration each) {
  comm::YieldPolicy policy;
  Clock::duration yielded{};
  const Clock::time_point start(1h);
  for (Clock::time_point now = start; now < start + 1s; now += 1us) {
    if (!policy.allows(now)) continue;
    policy.record(now, now + each);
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
    policy.record(now, now + 4ms);
    CHECK(policy.allows(now + 4ms));
  }
}
