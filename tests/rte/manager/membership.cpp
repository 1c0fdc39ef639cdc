#include "rte/manager/membership.hpp"

#include <doctest/doctest.h>

namespace libdpm::rte {
namespace {

Bytes address_of(int rank) { return {static_cast<std::byte>(rank)}; }

/// A job whose ranks write down what they hear.
struct Listeners {
  explicit Listeners(int size) : job(size), addresses(size), ends(size) {}

  void enrol(int rank) {
    job.enrol(rank, address_of(rank), [this, rank](const membership::News& news) {
      ++messages;
      for (const Bytes& address : news.addresses) addresses[rank].push_back(static_cast<int>(address.at(0)));
      for (const membership::RankEnd& end : news.ends) ends[rank].push_back(end.rank);
    });
  }

  Membership job;
  std::vector<std::vector<int>> addresses;
  std::vector<std::vector<int>> ends;
  int messages = 0;
};

TEST_CASE("an address goes only to those who ask, whether they ask before or after its rank has arrived") {
  Listeners ranks(4);
  for (const int rank : {0, 1, 2}) ranks.enrol(rank);
  ranks.job.look_up(0, 3);
  ranks.job.look_up(1, 0);
  ranks.enrol(3);
  CHECK(ranks.addresses == std::vector<std::vector<int>>{{3}, {0}, {}, {}});
  CHECK(ranks.messages == 2);
}

TEST_CASE("each living rank hears of each end once and in order, even if it arrives late") {
  Listeners ranks(4);
  for (const int rank : {0, 1}) ranks.enrol(rank);
  CHECK(ranks.job.end({2, true}));
  ranks.job.spread_ends();
  CHECK(ranks.job.end({1}));
  CHECK_FALSE(ranks.job.end({1, true}));
  ranks.enrol(3);
  ranks.job.spread_ends();
  ranks.job.spread_ends();
  CHECK(ranks.ends == std::vector<std::vector<int>>{{2, 1}, {2}, {}, {2, 1}});
}

TEST_CASE("a rank that asks for one that has ended hears of that at once") {
  Listeners ranks(2);
  for (const int rank : {0, 1}) ranks.enrol(rank);
  ranks.job.end({1});
  ranks.job.look_up(0, 1);
  CHECK(ranks.ends[0] == std::vector{1});
  CHECK(ranks.addresses[0].empty());
}

}  // namespace
}  // namespace libdpm::rte
