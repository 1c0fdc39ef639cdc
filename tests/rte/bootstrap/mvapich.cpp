#include "support/errors.hpp"
#include "support/simulated_job.hpp"

using namespace libdpm;

namespace {

std::string ints(std::initializer_list<int> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(int)};
}

struct MvapichJob {
  void greet(int version) {
    for (const int rank : {0, 1}) job.say(rank, ints({version, rank}));
  }

  /// Both ranks' replies, with a bar between them.
  std::string round(const std::string& first, const std::string& second, int second_link = 1) {
    CHECK(job.say(0, first).empty());
    const std::string reply = job.say(second_link, second);
    return job.hear(0) + "|" + reply;
  }

  void exchange_addresses(int second_link) {
    CHECK(round(ints({12, 100, 11, 7, 4, 1000}), ints({12, 20, 101, 8, 4, 1001}), second_link) ==
          ints({100, 101, -1, 20, 7, 8, 1000, 1001}) + "|" + ints({100, 101, 11, -1, 7, 8, 1000, 1001}));
    CHECK(round(ints({0}), ints({1}), second_link) == ints({0}) + "|" + ints({1}));
    CHECK(job.states == "ll");
  }

  SimulatedJob job{rte::make_mvapich_protocol, 2};
};

}  // namespace

TEST_CASE_FIXTURE(MvapichJob, "MVAPICH version 3 exchanges queue pairs, host ids and process ids") {
  greet(3);
  exchange_addresses(1);
}

TEST_CASE("in MVAPICH versions 5 and 6 a rank may reconnect after the host ids") {
  for (const int version : {5, 6}) {
    MvapichJob test;
    test.greet(version);
    CHECK(test.round(ints({4, 7}), ints({4, 8})) == ints({7, 8}) + "|" + ints({7, 8}));
    test.job.hang_up(1);
    CHECK(test.round(ints({0}), ints({1}), 5) == "|");
    test.exchange_addresses(5);
  }
}

TEST_CASE_FIXTURE(MvapichJob, "MVAPICH version 8 runs each collective") {
  greet(8);
  CHECK(round(ints({0, 0, 3}), ints({0, 1, 3})) == ints({3}) + "|" + ints({3}));
  CHECK(round(ints({4, 1, 2}), ints({4, 1, 2}) + "hi") == "hi|hi");
  CHECK(round(ints({5, 1, 1}) + "a", ints({5, 1, 1}) + "b") == "|ab");
  CHECK(round(ints({6, 0, 1}) + "ab", ints({6, 0, 1})) == "a|b");
  CHECK(round(ints({7, 1}) + "a", ints({7, 1}) + "b") == "ab|ab");
  CHECK(round(ints({8, 1}) + "ab", ints({8, 1}) + "cd") == "ac|bd");
  job.say(0, ints({1}));
  job.hang_up(0);
  job.hang_up(1);
  CHECK(job.states == "lx");
}

TEST_CASE_FIXTURE(MvapichJob, "MVAPICH ranks that disagree on a collective are an error") {
  greet(8);
  check_fails(Failure::other, "rank 1 broke", [&] { round(ints({7, 1}) + "a", ints({7, 2}) + "bc"); });
}

TEST_CASE("a malformed MVAPICH packet is an error that names the rank") {
  for (const std::string& bytes : {ints({4, 1}), ints({8, 1, 99}), ints({8, 1, 7, -1}), ints({8, 1, 7, 1 << 30}),
                                   ints({8, 1, 4, 2, 1}), ints({3, 1, 8}), ints({5, 1, 3})}) {
    check_fails(Failure::other, "rank 1 broke the MVAPICH protocol", [&] { MvapichJob().job.say(0, bytes); });
  }
}

TEST_CASE("an MVAPICH abort is understood in each of its forms") {
  const std::pair<std::string, std::string> forms[]{{"", "rank -1, code 1: "},
                                                    {ints({1}), "rank 1, code 1: "},
                                                    {ints({-1, 1, 5}) + "oops" + '\0', "rank 1, code 1: oops"}};
  for (const auto& [bytes, report] : forms) {
    MvapichJob test;
    test.greet(3);
    test.job.say(9, bytes);
    test.job.hang_up(9);
    CHECK(test.job.abort == report);
  }
}
