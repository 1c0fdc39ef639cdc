#include "rte/system/command_output.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "rte/base/clock.hpp"
#include "rte/base/descriptor.hpp"
#include "rte/base/libc.hpp"
#include "rte/base/text_file.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

bool ends_within(int child, double seconds) {
  for (const Deadline deadline = deadline_after(Seconds(seconds));;) {
    siginfo_t end{};
    if (::waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == child) return true;
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::optional<std::string> output_of(const std::vector<std::string>& command, bool with_errors) {
  constexpr double patience_seconds = 10;
  const Descriptor output(::memfd_create("output", MFD_CLOEXEC));
  if (!output) return {};
  const StringArray arguments(command);
  const StringArray environment(inheritable_environment());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&actions, with_errors ? STDOUT_FILENO : STDIN_FILENO, STDERR_FILENO);
  add_closing_from(actions, STDERR_FILENO + 1);
  pid_t child = 0;
  const int problem =
      ::posix_spawnp(&child, command.at(0).c_str(), &actions, nullptr, arguments.get(), environment.get());
  posix_spawn_file_actions_destroy(&actions);
  if (problem != 0) return {};

  if (!ends_within(child, patience_seconds)) ::kill(child, SIGKILL);
  int wait_status = 0;
  while (::waitpid(child, &wait_status, 0) < 0 && errno == EINTR) continue;
  const off_t size = ::lseek(output.get(), 0, SEEK_END);
  if (wait_status != 0 || size < 0 || std::cmp_greater(size, text_file_limit)) return {};
  std::string text(size, '\0');
  if (::pread(output.get(), text.data(), text.size(), 0) != size) return {};
  return text;
}

}  // namespace libdpm::rte
