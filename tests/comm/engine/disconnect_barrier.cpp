#include "comm/engine/disconnect_barrier.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <random>

using namespace libdpm;
using namespace libdpm::comm;

namespace {

/// Jobs of one rank that disconnect in any order, with any delays, and forget the barrier as soon as it is over.
class World {
 public:
  World(int jobs, unsigned seed) : members_(jobs), dice_(seed) {
    std::vector<Run> runs;
    runs.reserve(jobs);
    for (int job = 0; job < jobs; ++job) runs.push_back({JobId(job), 0, 1});
    for (int job = 0; job < jobs; ++job) {
      events_.push_back({job, job, [this, job, everyone = Group(runs)] {
                           members_[job].has_entered = true;
                           members_[job].barrier.enter(everyone, name_of(job));
                         }});
    }
  }

  /// What it has sent but not delivered is lost.
  void kill(int job) {
    members_[job].is_dead = true;
    for (int other = 0; other < std::ssize(members_); ++other) cut(job, other);
  }

  void cut(int first, int second) {
    cut_.insert({{first, second}, {second, first}});
    for (const auto& [from, to] : {std::pair(first, second), {second, first}}) {
      events_.push_back({-1, to, [this, from = from, to = to] { members_[to].barrier.job_ended(JobId(from)); }});
    }
  }

  bool step() {
    if (events_.empty()) return false;
    const Event& drawn = events_[dice_() % events_.size()];
    const auto first =
        std::ranges::find_if(events_, [&](auto& one) { return one.from == drawn.from && one.to == drawn.to; });
    const Event event = *first;
    events_.erase(first);
    Member& member = members_[event.to];
    if (member.is_dead || cut_.contains({event.from, event.to})) return true;
    event.happen();
    if (member.barrier.is_over()) return true;
    for (const DisconnectBarrier::Notice& notice : member.barrier.advance()) send(event.to, notice);
    is_early |= member.barrier.is_complete() &&
                !std::ranges::all_of(members_, [](const Member& one) { return one.has_entered || one.is_dead; });
    return true;
  }

  bool is_over() const {
    return std::ranges::all_of(members_, [](const Member& one) { return one.is_dead || one.barrier.is_over(); });
  }

  int messages = 0;
  /// Somebody was through before a live member had entered.
  bool is_early = false;

 private:
  struct Member {
    DisconnectBarrier barrier;
    bool has_entered = false;
    bool is_dead = false;
  };

  struct Event {
    int from;
    int to;
    std::function<void()> happen;
  };

  static ProcessName name_of(int job) { return {JobId(job), 0}; }

  void send(int from, const DisconnectBarrier::Notice& notice) {
    ++messages;
    const int to = static_cast<int>(notice.to.job);
    events_.push_back({from, to, [=, this] {
                         DisconnectBarrier& barrier = members_[to].barrier;
                         if (!barrier.is_over()) return barrier.hear(name_of(from), notice.step, notice.absent);
                         if (const auto answer = DisconnectBarrier::late_answer(notice.step))
                           send(to, {name_of(from), *answer});
                       }});
  }

  std::vector<Member> members_;
  std::deque<Event> events_;
  std::set<std::pair<int, int>> cut_;
  std::minstd_rand dice_;
};

}  // namespace

TEST_CASE("freeing a world of J jobs takes at most 4 J messages") {
  for (const int jobs : {2, 4, 5, 200}) {
    World world(jobs, jobs);
    while (world.step()) continue;
    CHECK((world.is_over() && !world.is_early));
    CHECK(world.messages <= 4 * jobs);
  }
}

TEST_CASE("the barrier ends for all survivors, and never early, whichever jobs die at whichever moment") {
  for (unsigned seed = 1; seed <= 2000; ++seed) {
    CAPTURE(seed);
    const int jobs = 3 + seed % 6;
    World world(jobs, seed);
    std::minstd_rand dice(seed * 7919);
    for (int deaths = 0; world.step();) {
      // The first jobs are the coordinators.
      if (deaths < 3 && dice() % 20 == 0) world.kill(dice() % 2 == 0 ? deaths++ : dice() % jobs);
    }
    REQUIRE((world.is_over() && !world.is_early));
  }
}

TEST_CASE("a job that is cut off from the coordinator alone is dismissed by the others") {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    CAPTURE(seed);
    World world(6, seed);
    for (unsigned step = 0; step < 20 + seed % 10; ++step) world.step();
    world.cut(0, 1 + seed % 5);
    while (world.step()) continue;
    REQUIRE(world.is_over());
  }
}
