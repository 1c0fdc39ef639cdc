#include <doctest/doctest.h>

#include <algorithm>
#include <list>
#include <random>

#include "comm/engine/match_queue.hpp"

using namespace libdpm::comm;

namespace {

Envelope random_envelope(std::mt19937& random, bool has_wildcards, int variety) {
  const auto field = [&] { return has_wildcards && random() % 8 == 0 ? any : static_cast<int>(random() % variety); };
  return {random() % 4 == 0 ? TrafficClass::collective : TrafficClass::user, field(), field()};
}

}  // namespace

TEST_CASE("a queue gives the oldest match, as a plain list would, with or without its index") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const bool holds_patterns = seed % 2 == 0;
    const int variety = 2 + seed % 7;
    std::list<Queued> model;
    MatchQueue<Queued> queue(holds_patterns ? RawMatchQueue::Holds::patterns : RawMatchQueue::Holds::messages);
    for (int step = 0; step < 1500; ++step) {
      // The queue fills and drains in turn, so that its index comes and goes.
      if (random() % 8 < (step / 250 % 2 == 0 ? 6U : 1U)) {
        model.emplace_back().envelope = random_envelope(random, holds_patterns, variety);
        queue.push(model.back());
        continue;
      }
      const Envelope wanted = random_envelope(random, !holds_patterns, variety);
      const auto expected =
          std::ranges::find_if(model, [&](const Queued& entry) { return entry.envelope.matches(wanted); });
      REQUIRE(queue.find(wanted) == (expected == model.end() ? nullptr : &*expected));
      // Without a match, the oldest is cancelled.
      const auto leaving = expected == model.end() ? model.begin() : expected;
      if (leaving == model.end()) continue;
      queue.remove(*leaving);
      model.erase(leaving);
    }
  }
}

TEST_CASE("wildcards match within a traffic class only") {
  const Envelope everything{TrafficClass::user, any, any};
  CHECK(everything.matches({TrafficClass::user, 3, 0x7fffffff}));
  CHECK_FALSE(everything.matches({TrafficClass::collective, 3, 0}));
  CHECK_FALSE(Envelope{TrafficClass::user, any, 1}.matches({TrafficClass::user, 3, 2}));
}
