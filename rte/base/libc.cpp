#include "rte/base/libc.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

namespace libdpm::rte {
namespace {

// These are the same on x86-64 and AArch64, as are the numbers of the signals.
constexpr long pidfd_open_call = 434;
constexpr long close_range_call = 436;

/// One more than the highest descriptor to look for. A container's limit may be a billion.
unsigned descriptor_bound() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<rlim_t>(limit.rlim_cur, 1 << 16);
}

}  // namespace

const char* signal_abbreviation(int number) {
  static constexpr const char* names[]{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                       "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                       "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                       "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  return number >= 1 && number <= std::ssize(names) ? names[number - 1] : nullptr;
}

void close_descriptors(unsigned first, unsigned last) {
  if (syscall(close_range_call, first, last, 0) == 0) return;
  // A kernel before 5.9.
  for (const unsigned bound = descriptor_bound(); first <= last && first < bound; ++first) close(first);
}

void add_closing_from(posix_spawn_file_actions_t& actions, int first) {
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, first);
#else
  for (const int bound = descriptor_bound(); first < bound; ++first) {
    if (fcntl(first, F_GETFD) == 0) posix_spawn_file_actions_addclose(&actions, first);
  }
#endif
}

int open_process_descriptor(pid_t process) { return static_cast<int>(syscall(pidfd_open_call, process, 0)); }

}  // namespace libdpm::rte
