#include "comm/engine/agreement.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <random>
#include <utility>

#include "comm/engine/ended_members.hpp"
#include "comm/engine/revocation.hpp"

using namespace libdpm;
using namespace libdpm::comm;

namespace {

MemberSet set_of(std::initializer_list<MemberSet::Range> ranges) {
  MemberSet members;
  for (const MemberSet::Range& range : ranges) members.add(range);
  return members;
}

/// Members on a network that delays at random. A doomed one dies at a random step, in the middle of sending, and each
/// of the others learns of that at a moment of its own.
class AgreementSimulation {
 public:
  explicit AgreementSimulation(unsigned seed)
      : random_(seed), size_(1 + pick(seed % 8 == 0 ? 24 : 7)), members_(size_) {
    const int doom_percent = pick(4) * 25;
    for (Member& member : members_) member.dies_at = pick(100) < doom_percent ? pick(40 * size_) : -1;
  }

  void run() {
    const auto is_done = [](const Member& member) { return member.is_dead || member.decision; };
    for (int step = 0; !std::ranges::all_of(members_, is_done); ++step) {
      if (step == 1'000'000) FAIL("it does not end");
      const int self = pick(size_);
      Member& member = members_[self];
      if (member.is_dead) continue;
      if (const int other = pick(size_); members_[other].is_dead) member.ended.add({other, other + 1});
      deliver_one_to(self);
      member.is_dead = member.dies_at >= 0 && step >= member.dies_at;
      advance(self);
    }
  }

  void check() const {
    const auto decided = std::ranges::find_if(members_, [](const Member& one) { return one.decision.has_value(); });
    if (decided == members_.end()) return;
    const Ballot& first = *decided->decision;
    for (int index = 0; index < size_; ++index) {
      const Member& member = members_[index];
      const bool is_counted = (first.flags[0] >> index & 1) == 0;
      REQUIRE((is_counted || first.ended.contains(index)));
      REQUIRE((member.is_dead || !first.ended.contains(index)));
      REQUIRE((!is_counted || first.ended.includes(member.ended_on_entry)));
      if (!member.decision) continue;
      REQUIRE(member.decision->context == first.context);
      REQUIRE(member.decision->flags[0] == first.flags[0]);
      REQUIRE(member.decision->ended == first.ended);
      REQUIRE(member.ended.includes(first.ended));
    }
    if (std::ranges::none_of(members_, &Member::is_dead)) REQUIRE(letters_ == 4 * (size_ - 1));
  }

 private:
  struct Member {
    int dies_at = -1;
    bool is_dead = false;
    bool has_entered = false;
    Agreement agreement;
    MemberSet ended;
    MemberSet ended_on_entry;
    std::optional<Ballot> decision;
    /// By sender.
    std::map<int, std::deque<Agreement::Note>> wires;
  };

  int pick(std::size_t limit) { return static_cast<int>(random_() % limit); }

  void deliver_one_to(int self) {
    Member& member = members_[self];
    if (member.wires.empty()) return;
    const auto wire = std::next(member.wires.begin(), pick(member.wires.size()));
    const int sender = wire->first;
    const Agreement::Note note = wire->second.front();
    wire->second.pop_front();
    if (wire->second.empty()) member.wires.erase(wire);
    // What a context relies on, to tell a late note from an early one.
    if (!member.has_entered) REQUIRE(!Agreement::follows_entry(note.step));
    if (member.decision && !members_[sender].is_dead) REQUIRE(Agreement::follows_entry(note.step));
    if (!member.decision) return member.agreement.hear({sender, note});
    if (const auto answer = Agreement::late_answer(note.step)) members_[sender].wires[self].push_back(*answer);
  }

  void advance(int self) {
    Member& member = members_[self];
    if (member.decision || (!member.has_entered && pick(3) > 0)) return;
    if (!std::exchange(member.has_entered, true)) {
      member.ended_on_entry = member.ended;
      member.agreement.enter(self, size_, {.flags = {~(1 << self), ~0}, .context = {.rank = self}});
    }
    for (const auto& [to, note] : member.agreement.advance(member.ended, member.ended)) {
      ++letters_;
      if (!member.is_dead || pick(2) == 0) members_[to].wires[self].push_back(note);
    }
    if (const Ballot* decision = member.agreement.decision()) member.decision = *decision;
  }

  std::mt19937 random_;
  int size_;
  std::vector<Member> members_;
  int letters_ = 0;
};

}  // namespace

TEST_CASE("all that decide agree, whoever dies when") {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    AgreementSimulation simulation(seed);
    simulation.run();
    simulation.check();
  }
}

TEST_CASE("a note waits until its receiver knows of the ends that its sender knew of") {
  Agreement root;
  root.enter(0, 3, {});
  root.hear({1, {Agreement::Step::contribution, Agreement::nobody, Ballot(), set_of({{2, 3}})}});
  root.hear({2, {Agreement::Step::contribution, Agreement::nobody, Ballot()}});
  CHECK(root.advance({}, {}).empty());
  CHECK(root.reported_ends() == set_of({{2, 3}}));

  // It was the accuser that was dying.
  const MemberSet ended = set_of({{1, 2}});
  const std::vector<Agreement::Letter> proposals = root.advance(ended, ended);
  REQUIRE(proposals.size() == 1);
  CHECK(proposals[0].member == 2);
  CHECK(proposals[0].note.ballot.value().ended == ended);
}

TEST_CASE("the survivors' tree spans them, and an end makes it no deeper") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const int size = 1 + static_cast<int>(random() % 64);
    MemberSet ended;
    for (int member = 0; member < size; ++member) {
      if (static_cast<int>(random() % 4) < trial % 4) ended.add({member, member + 1});
    }
    std::map<int, int> depths{{ended.first_absent_from(0), 0}};
    for (int member = 0; (member = ended.first_absent_from(member)) < size; ++member) {
      REQUIRE(depths.at(member) <= std::popcount<unsigned>(member));
      for (const int child : SurvivorTree(member, size, ended).children) {
        REQUIRE(SurvivorTree(child, size, ended).parent == member);
        REQUIRE((!ended.contains(child) && depths.emplace(child, depths.at(member) + 1).second));
      }
    }
  }
}

TEST_CASE("a revocation goes once to each neighbour, and to those that an end makes neighbours") {
  Revocation revocation;
  revocation.note_informed(5);
  CHECK(revocation.advance({4, 8, {}}) == std::vector{6, 0});
  CHECK(revocation.advance({4, 8, {}}).empty());
  CHECK(revocation.advance({4, 8, set_of({{0, 1}, {6, 7}})}) == std::vector{7, 1});
}

TEST_CASE("a member set keeps as few ranges as it can") {
  const MemberSet members = set_of({{8, 9}, {0, 2}, {4, 5}, {2, 3}, {12, 12}, {5, 8}});
  CHECK(members.ranges() == std::vector<MemberSet::Range>{{0, 3}, {4, 9}});
  CHECK(members.without(set_of({{1, 5}, {6, 7}})) == set_of({{0, 1}, {5, 6}, {7, 9}}));
  CHECK(members.intersection(set_of({{2, 5}})) == set_of({{2, 3}, {4, 5}}));
  CHECK(!members.includes(MemberSet::Range{2, 5}));
}

TEST_CASE("failures are acknowledged in the order in which they became known, and stay so") {
  EndedMembers ended;
  ended.add({7, 8}, true);
  ended.add({0, 1}, false);
  ended.add({2, 5}, true);
  CHECK(ended.acknowledge(2) == 2);
  CHECK(ended.acknowledged() == set_of({{7, 8}, {2, 3}}));
  CHECK(ended.acknowledge(0) == 2);
  CHECK(ended.acknowledge(100) == 4);
  CHECK(ended.acknowledged() == ended.failed());
}
