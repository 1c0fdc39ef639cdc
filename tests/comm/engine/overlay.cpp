#include "comm/engine/overlay.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <random>

#include "comm/engine/disconnect_barrier.hpp"

using namespace libdpm;
using namespace libdpm::comm;

TEST_CASE("ring neighbours know each other, and lead to any member in few hops") {
  for (const int size : {33, 64, 100, 257}) {
    for (int place = 0; place < size; ++place) {
      for (const int neighbour : ring_neighbours(place, size)) {
        REQUIRE(std::ranges::binary_search(ring_neighbours(neighbour, size), place));
      }
      int hops = 0;
      for (int here = place, target = place * 7 % size; here != target; ++hops) {
        const int next = next_hop(here, target, size);
        REQUIRE(std::ranges::binary_search(ring_neighbours(here, size), next));
        here = next;
      }
      CHECK(hops <= static_cast<int>(std::bit_width<unsigned>(size)) * 2 / 3);
    }
  }
}

TEST_CASE("every rank but the first is introduced once") {
  std::vector<int> introductions(100);
  for (int rank = 0; rank < 100; ++rank) {
    for (const int next : introduced_by(rank, 100)) introductions[next] += introducer_of(next) == rank ? 1 : 2;
  }
  CHECK(std::ranges::count(introductions, 1) == 99);
}

TEST_CASE("a lone parent of a thousand children has 64 watchers") {
  const Group everyone(std::array{Run{JobId{1}, 0, 1}, Run{JobId{2}, 0, 1000}});
  int watchers = 0;
  for (int rank = 0; rank < 1000; ++rank) watchers += member_to_watch(everyone, {JobId{2}, rank}, JobId{1}).has_value();
  CHECK(watchers == 64);
}

TEST_CASE(
    "a disconnect barrier completes only once every living member has entered, whatever the order and whoever dies") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto count = [&] { return static_cast<int>(1 + random() % 6); };
    const Group everyone(std::array{Run{JobId{1}, 10, count()}, Run{JobId{2}, 0, count()}, Run{JobId{1}, 0, count()},
                                    Run{JobId{3}, 0, count()}});
    const JobId dead{seed % 4};
    std::map<ProcessName, DisconnectBarrier> members;
    std::vector<std::pair<ProcessName, std::function<void(DisconnectBarrier&)>>> events;
    int outside = 0;
    for (int member = 0; member < everyone.size(); ++member) {
      const ProcessName name = everyone.at(member);
      if (name.job == dead) continue;
      ++outside;
      events.emplace_back(name, [&, name](DisconnectBarrier& own) { --outside, own.enter(everyone, name); });
      if (dead != JobId{0}) events.emplace_back(name, [&](DisconnectBarrier& own) { own.job_ended(dead); });
    }
    while (!events.empty()) {
      std::swap(events[random() % events.size()], events.back());
      const ProcessName name = events.back().first;
      events.back().second(members[name]);
      events.pop_back();
      for (const DisconnectBarrier::Notice& notice : members[name].advance()) {
        if (notice.to.job != dead)
          events.emplace_back(notice.to, [=](DisconnectBarrier& own) { own.hear(name, notice.step); });
      }
      REQUIRE((!members[name].is_complete() || outside == 0));
    }
    for (const auto& [name, member] : members) CHECK(member.is_complete());
  }
}
