// Each rank has libdpm's own Revocation or Agreement. A message takes one round, and so does the news of a death.

#include "recovery.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

#include "comm/engine/agreement.hpp"
#include "comm/engine/revocation.hpp"

namespace simulation {
namespace {

using namespace libdpm::comm;

/// The ranks that die in each round. Those of round 0 are known to be dead when the call starts.
using Deaths = std::map<int, std::vector<int>>;

/// Ranks in lockstep.
class Rounds {
 public:
  Rounds(int size, Deaths deaths) : deaths_(std::move(deaths)), loads_(size) {}

  int size() const { return static_cast<int>(loads_.size()); }
  const MemberSet& dead() const { return dead_; }

  /// `advance` gives a rank its turn, and `deliver` hands over what has been sent in the round.
  void run(auto&& advance, auto&& deliver) {
    for (int round = 0; round == 0 || !stirred_.empty(); ++round) {
      const bool has_news = bury(round);
      std::vector<int> turns = std::exchange(stirred_, {});
      if (has_news || round == 0) {
        turns.resize(size());
        std::iota(turns.begin(), turns.end(), 0);
      }
      for (const int rank : turns) {
        if (!dead_.contains(rank)) advance(rank);
      }
      deliver();
      rounds_ = round;
    }
  }

  void note_message(int from, int to) {
    ++messages_;
    ++loads_[from];
    ++loads_[to];
    stirred_.push_back(to);
  }

  /// Whether it has taken no more than so many passes over a tree, and the work is spread.
  bool report(const char* call, int passes) const {
    const int load = std::ranges::max(loads_), log = std::bit_width<unsigned>(size());
    fmt::print("| {} | {} | {} | {} | {} | {} | {} |\n", call, size(), before_, during_, rounds_, messages_, load);
    return rounds_ <= passes * log && load <= 4 * passes * log;
  }

 private:
  bool bury(int round) {
    const auto due = deaths_.find(round);
    if (due == deaths_.end()) return false;
    for (const int rank : due->second) {
      (round == 0 ? before_ : during_) += !dead_.contains(rank);
      dead_.add({rank, rank + 1});
    }
    return true;
  }

  const Deaths deaths_;
  MemberSet dead_;
  std::vector<int> stirred_;
  std::vector<int> loads_;
  std::int64_t messages_ = 0;
  int rounds_ = 0, before_ = 0, during_ = 0;
};

/// It starts at the last rank.
bool revoke(Rounds rounds) {
  std::vector<Revocation> revocations(rounds.size());
  std::vector<bool> knows(rounds.size());
  std::vector<std::pair<int, int>> sent;
  knows.back() = true;
  rounds.run(
      [&](int rank) {
        if (!knows[rank]) return;
        for (const int to : revocations[rank].advance({rank, rounds.size(), rounds.dead()}))
          sent.emplace_back(rank, to);
      },
      [&] {
        for (const auto& [from, to] : std::exchange(sent, {})) {
          rounds.note_message(from, to);
          revocations[to].note_informed(from);
          knows[to] = true;
        }
      });
  for (int rank = 0; rank < rounds.size(); ++rank) {
    if (!knows[rank] && !rounds.dead().contains(rank)) throw std::logic_error("a rank never hears of a revocation");
  }
  return rounds.report("revoke", 3);
}

/// To shrink is to agree on a context id and on who has ended, and takes no other message.
bool agree(const char* call, Rounds rounds, int passes) {
  std::vector<Agreement> agreements(rounds.size());
  for (int rank = 0; rank < rounds.size(); ++rank) {
    agreements[rank].enter(rank, rounds.size(), {.flags = {~(1 << rank % 31), ~0}, .context = {.rank = rank}});
  }
  std::vector<std::pair<int, Agreement::Letter>> sent;
  rounds.run(
      [&](int rank) {
        for (Agreement::Letter& letter : agreements[rank].advance(rounds.dead(), rounds.dead())) {
          sent.emplace_back(rank, std::move(letter));
        }
      },
      [&] {
        for (auto& [from, letter] : std::exchange(sent, {})) {
          const int to = letter.member;
          rounds.note_message(from, to);
          if (agreements[to].decision() == nullptr) {
            agreements[to].hear({from, std::move(letter.note)});
          } else if (const auto answer = Agreement::late_answer(letter.note.step)) {
            sent.push_back({to, {from, *answer}});
          }
        }
      });
  const Ballot* last = agreements.back().decision();
  for (int rank = 0; rank < rounds.size(); ++rank) {
    const Ballot* own = agreements[rank].decision();
    if (own == nullptr && rounds.dead().contains(rank)) continue;
    if (own == nullptr || last == nullptr) throw std::logic_error("an agreement hangs");
    if (own->flags[0] != last->flags[0] || own->context != last->context || own->ended != last->ended) {
      throw std::logic_error("two ranks disagree");
    }
  }
  return rounds.report(call, passes);
}

}  // namespace

bool simulate_recovery(int ranks) {
  std::mt19937 random(ranks);
  // One that is high in the tree, and a few more. The last rank always survives.
  const auto victims = [&](int first) {
    std::vector<int> chosen{first};
    for (int count = 0; count < std::min(3, ranks / 16); ++count)
      chosen.push_back(static_cast<int>(random() % (ranks - 1)));
    return chosen;
  };
  const int depth = std::bit_width<unsigned>(ranks) - 1, half = 1 << (depth - 1);
  bool scales = revoke({ranks, {{0, victims(half)}, {depth / 2, victims(0)}}});
  scales &= agree("agree", {ranks, {}}, 4);
  scales &= agree("shrink", {ranks, {{0, victims(half)}}}, 4);
  // The root dies when it has proposed, and then its heir.
  return agree("shrink", {ranks, {{0, victims(half)}, {3 * depth / 2, victims(0)}, {5 * depth / 2, victims(1)}}}, 8) &&
         scales;
}

}  // namespace simulation
