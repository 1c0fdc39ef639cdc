#include "rte/job/job_status.hpp"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "rte/base/libc.hpp"

namespace libdpm::rte {
namespace {

/// "rank 2", or "ranks 2, 5-7". Empty if every rank has that flag set.
std::string ranks_without(const JobStatus& status, bool RankStatus::*flag) {
  constexpr std::size_t longest = 60;
  std::string list;
  int count = 0;
  for (int rank = 0; rank < std::ssize(status.ranks) && list.size() <= longest; ++rank) {
    if (status.ranks[rank].*flag) continue;
    const int first = rank;
    while (rank + 1 < std::ssize(status.ranks) && !(status.ranks[rank + 1].*flag)) ++rank;
    list += fmt::format("{}{}", count > 0 ? ", " : "", first);
    if (rank > first) list += fmt::format("-{}", rank);
    count += rank - first + 1;
  }
  if (count == 0) return {};
  return fmt::format("{} {}{}", count > 1 ? "ranks" : "rank", list, list.size() > longest ? ", ..." : "");
}

std::string signal_name(int number) {
  const char* name = signal_abbreviation(number);
  return fmt::format("SIG{}", name != nullptr ? name : "RT");
}

}  // namespace

std::string describe_missing_ranks(const JobStatus& status) {
  if (!status.started) return "the process manager did not answer";
  if (const std::string ranks = ranks_without(status, &RankStatus::joined); !ranks.empty()) {
    return ranks + " did not call MPI_Init";
  }
  const std::string ranks = ranks_without(status, &RankStatus::arrived);
  return ranks.empty() ? "" : ranks + " did not finish MPI_Init, or did not load libdpm";
}

std::string spawn_error_message(int error_number) {
  return system_message(error_number) + (error_number == EAGAIN ? " (out of processes; see ulimit -u)" : "");
}

int exit_code_of(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

std::string describe_wait_status(int wait_status) {
  if (!WIFEXITED(wait_status))
    return fmt::format("was killed by signal {} ({})", WTERMSIG(wait_status), signal_name(WTERMSIG(wait_status)));
  const int status = WEXITSTATUS(wait_status);
  const bool means_signal = status > 128 && status - 128 <= SIGSYS;
  return fmt::format(
      "exited with status {}{}", status,
      means_signal ? fmt::format(" (a shell's code for signal {}, {})", status - 128, signal_name(status - 128)) : "");
}

}  // namespace libdpm::rte
