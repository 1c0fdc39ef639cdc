#include "group/group.hpp"

#include <algorithm>
#include <random>

#include "group/algebra.hpp"
#include "support/errors.hpp"

using namespace libdpm;

namespace {

using Members = std::vector<ProcessName>;
constexpr JobId job_a{1};
constexpr JobId job_b{2};

/// Some of three jobs' ranks, in stretches that have been shuffled.
Members random_members(std::mt19937& random) {
  std::vector<Members> stretches(1);
  for (int index = 0; index < 36; ++index) {
    if (random() % 4 == 0) stretches.emplace_back();
    if (random() % 4 != 0) stretches.back().push_back({JobId(index / 12), index % 12});
  }
  std::shuffle(stretches.begin(), stretches.end(), random);
  Members members;
  for (const Members& stretch : stretches) members.insert(members.end(), stretch.begin(), stretch.end());
  return members;
}

Members listed(const Group& group) {
  Members members;
  for (int rank = 0; rank < group.size(); ++rank) members.push_back(group.at(rank));
  return members;
}

Members filtered(Members members, const Members& others, bool keep_shared) {
  std::erase_if(members, [&](ProcessName name) {
    return (std::find(others.begin(), others.end(), name) != others.end()) != keep_shared;
  });
  return members;
}

}  // namespace

TEST_CASE("groups behave like plain lists of names") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Members left = random_members(random);
    const Members right = random_members(random);
    const Group first = Group::of(left);
    const Group second = Group::of(right);

    CHECK(listed(first) == left);
    for (const ProcessName name : right) {
      const int position = std::find(left.begin(), left.end(), name) - left.begin();
      CHECK(first.rank_of(name).value_or(left.size()) == position);
    }
    CHECK(intersect(first, second) == Group::of(filtered(left, right, true)));
    CHECK(subtract(first, second) == Group::of(filtered(left, right, false)));
    Members both = left;
    for (const ProcessName name : filtered(right, left, false)) both.push_back(name);
    CHECK(listed(unite(first, second)) == both);
    CHECK(is_subset(second, unite(first, second)));

    const int stride = 1 + random() % 3;
    Members backwards;
    for (int rank = first.size() - 1; rank >= 0; rank -= stride) backwards.push_back(left[rank]);
    CHECK(listed(select(first, std::vector<RankRange>{{first.size() - 1, 0, -stride}})) == backwards);
    CHECK(listed(select(first, std::vector<RankRange>{{2, 9, 1}})) == Members(left.begin() + 2, left.begin() + 10));
  }
}

TEST_CASE("two jobs of a million ranks are two runs") {
  const Group all = unite(Group(Run{job_b, 0, 1'000'000}), Group(Run{job_a, 0, 1'000'000}));
  CHECK(all.runs().size() == 2);
  CHECK(all.rank_of({job_a, 7}) == 1'000'007);
  CHECK(all.jobs() == std::vector{job_a, job_b});
  CHECK(members_of_job(all, job_a) == Group(Run{job_a, 0, 1'000'000}));
}

TEST_CASE("a bad member list or selection is refused") {
  const Group four(Run{job_a, 0, 4});
  check_fails(Failure::group, "appears twice", [&] { concatenate(four, Group(Run{job_a, 3, 2})); });
  check_fails(Failure::group, "a run of -1", [] { Group(Run{job_a, 0, -1}).size(); });
  check_fails(Failure::group, "a run of", [&] { concatenate(four, Group(Run{job_b, 0, INT32_MAX})); });
  check_fails(Failure::rank, "rank 4 is not in", [&] { select(four, std::vector{4}); });
  check_fails(Failure::rank, "distinct", [&] { select(four, std::vector{1, 1}); });
  check_fails(Failure::argument, "stride of 0", [&] { select(four, std::vector<RankRange>{{0, 3, 0}}); });
}
