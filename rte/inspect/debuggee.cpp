#include "rte/inspect/debuggee.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <thread>

#include "rte/base/error.hpp"
#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/hosts/hosts.hpp"
#include "rte/keys/debugging_values.hpp"

namespace libdpm::rte {
namespace {

constexpr Seconds tracer_interval{0.02};

std::atomic<bool> is_released{false};

bool is_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "TracerPid:") return status >> word && word != "0";
  }
  return false;
}

void hold() {
  // Yama, as Ubuntu sets it, lets only a process's ancestors attach. The kernel's other checks stay.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  struct sigaction release {};
  struct sigaction before {};
  release.sa_handler = [](int) { is_released = true; };
  release.sa_flags = SA_RESTART;
  sigaction(SIGCONT, &release, &before);
  report(fmt::format("{0} waits for a debugger on {1}: gdb -p {2}, or kill -CONT {2} to let it go on",
                     quote(program_invocation_short_name), this_host_name(), getpid()));
  while (!is_released && !is_traced()) std::this_thread::sleep_for(tracer_interval);
  sigaction(SIGCONT, &before, nullptr);
}

}  // namespace

void prepare_for_debugging(int rank) {
  // A crash would take the last lines with it.
  if (!settings::output.text().empty()) std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (settings::hold.is_on() && is_debugged(settings::debug_ranks.text(), rank)) hold();
}

}  // namespace libdpm::rte
