#include "rte/keys/debugging_values.hpp"

#include "support/errors.hpp"

using namespace libdpm;
using namespace libdpm::rte;

TEST_CASE("a wrapper's words are parted by blanks, except in quotes") {
  using Words = std::vector<std::string>;
  CHECK(wrapper_words(" \t\r\n").empty());
  CHECK(wrapper_words(" gdb\t-ex 'thread apply all bt' --args\r\n") ==
        Words{"gdb", "-ex", "thread apply all bt", "--args"});
  CHECK(wrapper_words(R"(a="it's" '' \n $x)") == Words{"a=it's", "", "\\n", "$x"});
  check_fails(Failure::spawn, "DPM_WRAPPER", [] { wrapper_words("gdb \"run"); });
}

TEST_CASE("the ranks to debug are all, or a list of ranks and ranges") {
  for (const char* all : {"", " ", "all", " All\r"}) CHECK(is_debugged(all, 7));
  for (int rank = 0; rank < 6; ++rank) CHECK(is_debugged("0, 2-4", rank) == (rank != 1 && rank != 5));
  for (const char* bad : {"-1", "0,", "3-2", "1-", "first", "0,99999999999"})
    check_fails(Failure::spawn, "DPM_DEBUG_RANKS", [&] { is_debugged(bad, 0); });
}
