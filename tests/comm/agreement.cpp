#include "comm/construct/agreement.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <utility>

using namespace libdpm;
using namespace libdpm::comm;

namespace {

/// Parties on a network that delays at random. A doomed party is cut off from each of the others at a moment of its
/// own, loses some of what it had sent, and meanwhile runs on and finds those others gone.
class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed), size_(1 + pick(7)), parties_(size_), wires_(size_ * size_) {
    const int doom_percent = pick(4) * 25;
    for (Party& party : parties_) party.is_doomed = pick(100) < doom_percent;
    if (pick(8) == 0) troubled_ = pick(size_);
    cut_odds_ = 2 + pick(40);
  }

  void run() {
    for (int step = 0; !std::ranges::all_of(parties_, &Party::is_over); ++step) {
      if (step == 1'000'000) FAIL("it does not end");
      if (pick(cut_odds_) == 0) cut(pick(size_), pick(size_));
      advance(pick(size_));
    }
  }

  void check() {
    const Ballot* first = nullptr;
    for (int index = 0; index < size_; ++index) {
      const Party& party = parties_[index];
      if (party.is_doomed) continue;
      const Ballot& outcome = party.agreement->ballot();
      if (first == nullptr) first = &outcome;
      REQUIRE(outcome.gone == first->gone);
      REQUIRE(outcome.context == first->context);
      REQUIRE(std::ranges::count(outcome.gone, index) == 0);
      REQUIRE(std::ranges::includes(outcome.gone, party.gone_at_start));
      REQUIRE(outcome.problem.has_value() == (troubled_ >= 0 && std::ranges::count(outcome.gone, troubled_) == 0));
      for (int other = 0; other < size_; ++other) {
        if (!parties_[other].is_doomed) REQUIRE(wire(other, index).ballots.empty());
      }
      if (std::ranges::none_of(parties_, &Party::is_doomed)) REQUIRE(party.rounds == 2);
    }
  }

 private:
  struct Party {
    bool is_doomed = false;
    std::optional<Agreement> agreement;
    std::vector<int> gone_at_start;
    int rounds = 0;

    bool is_over() const { return agreement && agreement->is_over(); }
  };

  struct Wire {
    std::deque<Ballot> ballots;
    bool is_cut = false;
  };

  int pick(int limit) { return static_cast<int>(random_() % limit); }
  Wire& wire(int from, int to) { return wires_[from * size_ + to]; }

  void cut(int doomed, int other) {
    if (!parties_[doomed].is_doomed || doomed == other) return;
    for (Wire* both : {&wire(doomed, other), &wire(other, doomed)}) {
      if (!std::exchange(both->is_cut, true)) both->ballots.resize(pick(both->ballots.size() + 1));
    }
  }

  void start(int self) {
    Party& party = parties_[self];
    for (int other = 0; other < size_; ++other) {
      if (wire(other, self).is_cut) party.gone_at_start.push_back(other);
    }
    Ballot own{.gone = party.gone_at_start, .context = {.rank = self}};
    if (self == troubled_) own.problem = Error();
    party.agreement.emplace(size_, self, own);
  }

  void advance(int self) {
    Party& party = parties_[self];
    if (party.is_over()) return;
    if (!party.agreement) {
      start(self);
    } else if (!finish_round(self, *party.agreement) || party.is_over()) {
      return;
    }
    ++party.rounds;
    for (const int partner : party.agreement->partners()) {
      if (!wire(self, partner).is_cut) wire(self, partner).ballots.push_back(party.agreement->ballot());
    }
  }

  bool finish_round(int self, Agreement& agreement) {
    const auto is_silent = [&](int from) { return wire(from, self).ballots.empty() && !wire(from, self).is_cut; };
    if (std::ranges::any_of(agreement.partners(), is_silent)) return false;
    std::vector<std::optional<Ballot>> heard;
    for (const int partner : agreement.partners()) {
      std::deque<Ballot>& ballots = wire(partner, self).ballots;
      heard.push_back(ballots.empty() ? std::nullopt : std::optional(ballots.front()));
      if (!ballots.empty()) ballots.pop_front();
    }
    agreement.finish_round(heard);
    return true;
  }

  std::mt19937 random_;
  int size_;
  std::vector<Party> parties_;
  std::vector<Wire> wires_;
  int troubled_ = -1;
  int cut_odds_ = 0;
};

}  // namespace

TEST_CASE("survivors agree on who is left, whoever fails when") {
  for (unsigned seed = 0; seed < 5000; ++seed) {
    CAPTURE(seed);
    Simulation simulation(seed);
    simulation.run();
    simulation.check();
  }
}
