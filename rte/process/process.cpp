#include "rte/process/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "rte/base/error.hpp"
#include "rte/base/libc.hpp"
#include "rte/job/job_status.hpp"
#include "rte/placement/ledger.hpp"
#include "rte/system/limits.hpp"

namespace libdpm::rte {
namespace {

/// Above those that shell scripts redirect.
constexpr int inherited_lifeline = 10;

/// Everything between vfork and exec, which posix_spawn cannot do in full. The child shares this memory with the
/// suspended parent, so it only makes system calls, and leaves its failure here.
struct ChildSetup {
  const Command& command;
  const StringArray arguments{command.arguments};
  const StringArray environment{command.environment};
  int lifeline;
  pid_t group;
  const char* volatile failed_step = nullptr;
  volatile int error_number = 0;

  void require(bool success, const char* step) {
    if (success) return;
    error_number = errno;
    failed_step = step;
    _exit(127);
  }

  void place_descriptors() {
    // Copies first, since one's number may be another's destination.
    std::array<int, 4> copies{};
    for (std::size_t index = 0; index < command.descriptors.size(); ++index) {
      copies[index] = fcntl(command.descriptors[index], F_DUPFD, inherited_lifeline + 1);
      require(copies[index] >= 0, "pass descriptors to");
    }
    dup2(lifeline, inherited_lifeline);
    fcntl(inherited_lifeline, F_SETFD, 0);
    for (std::size_t index = 0; index < command.descriptors.size(); ++index) dup2(copies[index], index);
    close_descriptors(command.descriptors.size(), inherited_lifeline - 1);
    close_descriptors(inherited_lifeline + 1, ~0U);
  }

  [[noreturn]] void become_child() {
    require(setpgid(0, group) == 0, "make a process group for");
    if (group == 0) fcntl(lifeline, F_SETOWN, -getpid());
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // for a child that leaves the group
    require(apply_binding(command.cpus), "bind");
    require(chdir(command.folder.c_str()) == 0, "enter the working folder of");
    place_descriptors();
    set_descriptor_limit(command.descriptor_limit);

    for (const int caught : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE}) std::signal(caught, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execve(command.executable.c_str(), arguments.get(), environment.get());
    require(false, "run");
    __builtin_unreachable();
  }

  pid_t fork_and_exec() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t child = vfork();
    if (child == 0) become_child();
    const int problem = child < 0 ? errno : error_number;
    // Under tools that turn vfork into fork, the next child could otherwise come before its group exists.
    if (child > 0 && group == 0) setpgid(child, child);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (problem == 0) return child;
    fail(Failure::spawn, "cannot {} {}: {}", child < 0 ? "start" : +failed_step, quote(command.executable),
         spawn_error_message(problem));
  }
};

}  // namespace

Pipe open_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_system(Failure::spawn, "open a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool is_own_child(pid_t pid) {
  siginfo_t ignored{};
  return waitid(P_PID, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

Reaper::Reaper(Loop& loop) : signals_(loop, {SIGCHLD}, [this](int) { reap(); }) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void Reaper::reap() {
  for (siginfo_t end{}; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0; end = {}) {
    ending_ = end.si_pid;
    const int wait_status = end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : W_EXITCODE(0, end.si_status);
    if (const auto entry = watched_.extract(ending_)) entry.mapped()(wait_status);
    waitpid(std::exchange(ending_, 0), nullptr, 0);
  }
}

ProcessGroup::ProcessGroup(Reaper& reaper) : reaper_(reaper) {
  Pipe pipe = open_pipe();
  lifeline_ = std::move(pipe.reading);
  lifeline_holder_ = std::move(pipe.writing);
  fcntl(lifeline_.get(), F_SETSIG, SIGKILL);
  fcntl(lifeline_.get(), F_SETFL, O_ASYNC);
}

ProcessGroup::~ProcessGroup() {
  for (const pid_t child : children_) {
    reaper_.forget(child);
    kill(child, SIGKILL);
  }
}

pid_t ProcessGroup::start(const Command& command, Reaper::Ended ended) {
  const pid_t child = ChildSetup{.command = command, .lifeline = lifeline_.get(), .group = leader_}.fork_and_exec();
  if (leader_ == 0) leader_ = child;
  children_.push_back(child);
  reaper_.watch(child, [this, child, ended = std::move(ended)](int wait_status) {
    std::erase(children_, child);
    ended(wait_status);
  });
  return child;
}

void ProcessGroup::signal(int number, std::span<const pid_t> others) {
  // The lifeline knows the group itself, where its number might have been given to another since it emptied.
  if (number == SIGKILL) lifeline_holder_ = {};
  bool group_is_ours = reaper_.ending() != 0 && getpgid(reaper_.ending()) == leader_;
  for (const std::span<const pid_t> processes : {std::span<const pid_t>(children_), others}) {
    for (const pid_t process : processes) {
      if (getpgid(process) == leader_) {
        group_is_ours = true;
      } else {
        kill(process, number);
      }
    }
  }
  if (group_is_ours) killpg(leader_, number);
}

void ProcessGroup::release() {
  if (lifeline_) fcntl(lifeline_.get(), F_SETFL, 0);
}

void ProcessGroup::drop_lifeline() {
  release();
  lifeline_ = {};
  lifeline_holder_ = {};
}

}  // namespace libdpm::rte
