#include "rte/remote/launcher_process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/job/job_status.hpp"
#include "rte/system/command_output.hpp"
#include "rte/workarounds/hydra.hpp"

namespace libdpm::rte {
namespace {

constexpr Seconds inspection_interval{0.2};

}  // namespace

std::string gist_of(std::string_view output) {
  constexpr std::size_t enough = 200;
  std::string gist;
  for (std::string_view line : split(output, '\n')) {
    line = trim(line);
    // Launchers frame their messages with rules.
    if (gist.size() >= enough || line.find_first_not_of("-=*") == std::string_view::npos) continue;
    gist.append(gist.empty() ? "" : " ").append(line);
  }
  return gist;
}

Descriptor open_transcript() {
  Descriptor transcript(::memfd_create("transcript", MFD_CLOEXEC));
  if (!transcript) fail_system(Failure::spawn, "open a file for the launcher's output");
  return transcript;
}

std::string last_words(int wait_status, const Descriptor& transcript) {
  std::string output(4096, '\0');
  output.resize(std::max<ssize_t>(::pread(transcript.get(), output.data(), output.size(), 0), 0));
  const std::string gist = gist_of(output);
  return describe_wait_status(wait_status) + (gist.empty() ? "" : ": " + quote(gist));
}

LauncherProcess::LauncherProcess(Loop& loop, Reaper& reaper, Command command, Ended ended)
    : group_(reaper),
      name_(std::filesystem::path(command.executable).filename()),
      output_(open_transcript()),
      inspection_(loop),
      dismissal_(loop) {
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!nothing) fail_system(Failure::spawn, "open the launcher's input");
  command.descriptors = {nothing.get(), output_.get(), output_.get()};
  pid_ = group_.start(command, [this, ended = std::move(ended)](int wait_status) {
    pid_ = 0;
    inspection_.cancel();
    dismissal_.cancel();
    if (!cause_.empty()) return ended(cause_, 1);
    ended(name_ + " " + last_words(wait_status, output_),
          WIFEXITED(wait_status) ? std::max(WEXITSTATUS(wait_status), 1) : 128 + WTERMSIG(wait_status));
  });
  inspect();
}

void LauncherProcess::inspect() {
  inspection_.start(inspection_interval, [this] {
    const std::optional<int> failure = unnoticed_failure(pid_);
    if (!failure) return inspect();
    cause_ = fmt::format("the remote shell of {} {}", name_, last_words(*failure, output_));
    group_.signal(SIGKILL);
  });
}

void LauncherProcess::dismiss(Seconds patience) {
  if (pid_ == 0) return;
  dismissal_.start(patience, [this] {
    group_.signal(SIGTERM);
    dismissal_.start(exit_patience, [this] { group_.signal(SIGKILL); });
  });
}

void LauncherProcess::await_end(Deadline deadline) {
  if (pid_ == 0 || ends_within(pid_, Seconds(deadline - Clock::now()).count())) return;
  group_.signal(SIGTERM);
  if (!ends_within(pid_, Seconds(deadline + exit_patience - Clock::now()).count())) group_.signal(SIGKILL);
}

}  // namespace libdpm::rte
