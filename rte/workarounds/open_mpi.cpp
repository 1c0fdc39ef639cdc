#include "rte/workarounds/open_mpi.hpp"

#include <sys/prctl.h>

#include <cstdlib>

#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

/// Whatever the crowd, each processor then has at most 5,000 wake-ups a second.
constexpr unsigned long nanoseconds_per_rank = 200'000;

unsigned long crowding() {
  static const unsigned long ranks = [] {
    const char* text = std::getenv(crowding_variable);
    return parse_integer<unsigned>(text != nullptr ? text : "").value_or(0);
  }();
  return ranks;
}

}  // namespace

void stretch_sleeps() {
  if (crowding() > 0) prctl(PR_SET_TIMERSLACK, crowding() * nanoseconds_per_rank);
}

void restore_sleeps() {
  if (crowding() > 0) prctl(PR_SET_TIMERSLACK, 0UL);
}

}  // namespace libdpm::rte
