#include "comm/construct/termination.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <set>
#include <utility>

using namespace libdpm;
using namespace libdpm::comm;

namespace {

/// Voters on a network that delays at random. Each process learns of a doomed job's end at a moment of its own.
/// Meanwhile that job's ranks run on, and take healthy jobs for ended.
class VoteSimulation {
 public:
  explicit VoteSimulation(unsigned seed) : random_(seed) {
    const int jobs = 1 + pick(5);
    const bool has_trees = pick(2) == 0;
    for (int job = 0; job < jobs; ++job) {
      is_doomed_.push_back(pick(3) == 0);
      for (int rank = 0, size = 1 + pick(3); rank < size; ++rank) names_.push_back({JobId(job), rank});
    }
    const int percent_with_terms = pick(3) * 20;
    for (const ProcessName name : names_) {
      Voter voter;
      for (const ProcessName other : names_) {
        const bool are_leaders = !has_trees || (name.rank == 0 && other.rank == 0);
        if (are_leaders && other != name) voter.leaders.push_back(other);
        if (!has_trees || other.job != name.job) continue;
        if (other.rank == name.rank + 1) voter.children.push_back(other);
        if (other.rank == name.rank - 1) voter.parent = other;
      }
      // If nobody has the terms, some may never have voted.
      const bool may_have_terms = !voter.parent || processes_.at(*voter.parent).had_terms;
      processes_.emplace(name, Process{Termination(voter), may_have_terms && pick(100) < percent_with_terms,
                                       percent_with_terms > 0 || pick(4) > 0});
    }
  }

  void run() {
    const auto is_done = [&](const auto& entry) { return is_doomed(entry.first.job) || entry.second.is_over; };
    for (int step = 0; !std::ranges::all_of(processes_, is_done); ++step) {
      if (step == 1'000'000) FAIL("it does not end");
      const ProcessName self = names_[pick(names_.size())], other = names_[pick(names_.size())];
      if (pick(12) == 0 && other.job != self.job && (is_doomed(self.job) || is_doomed(other.job))) {
        processes_.at(self).ended.insert(failure_domain_of(other));
      }
      deliver(other, self);
      advance(self);
    }
  }

  void check() const {
    std::set<bool> verdicts;
    for (const auto& [name, process] : processes_) {
      if (is_doomed(name.job)) continue;
      verdicts.insert(process.termination.verdict().has_value());
      if (process.had_terms) verdicts.insert(true);
    }
    REQUIRE(verdicts.size() <= 1);
  }

 private:
  struct Process {
    Termination termination;
    bool had_terms;
    bool has_voted;
    bool has_begun = false;
    bool is_over = false;
    std::set<ProcessName> ended;
  };

  int pick(std::size_t limit) { return static_cast<int>(random_() % limit); }
  bool is_doomed(JobId job) const { return is_doomed_[static_cast<std::size_t>(job)]; }

  void deliver(ProcessName from, ProcessName to) {
    std::deque<Termination::Note>& wire = wires_[{from, to}];
    if (wire.empty()) return;
    if (Process& process = processes_.at(to); !process.is_over) {
      process.termination.hear({from, wire.front()});
    } else if (!wire.front().is_answer) {
      wires_[{to, from}].push_back({.is_answer = true});
    }
    wire.pop_front();
  }

  void advance(ProcessName self) {
    Process& process = processes_.at(self);
    if (process.is_over || (!process.has_begun && pick(4) > 0)) return;
    if (!std::exchange(process.has_begun, true)) {
      process.termination.begin(process.had_terms ? std::optional(Terms()) : std::nullopt, process.has_voted);
    }
    for (const auto& [to, note] : process.termination.advance({process.ended.begin(), process.ended.end()})) {
      wires_[{self, to}].push_back(note);
    }
    process.is_over = process.termination.is_over();
  }

  std::mt19937 random_;
  std::vector<bool> is_doomed_;
  std::vector<ProcessName> names_;
  std::map<ProcessName, Process> processes_;
  std::map<std::pair<ProcessName, ProcessName>, std::deque<Termination::Note>> wires_;
};

}  // namespace

TEST_CASE("all survivors of a vote get the terms or none does, whoever fails when") {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    VoteSimulation simulation(seed);
    simulation.run();
    simulation.check();
  }
}
