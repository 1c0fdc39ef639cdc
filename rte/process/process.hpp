#pragma once

// Starting and reaping the process manager's children.

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "rte/base/descriptor.hpp"
#include "rte/net/loop.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

struct Command {
  std::string executable;
  /// With argv[0].
  std::vector<std::string> arguments;
  Environment environment;
  std::string folder;
  /// What the child gets as its descriptors 0, 1, 2 and so on. Four at most.
  std::vector<int> descriptors;
  /// Empty: all that the control group allows.
  std::vector<int> cpus;
  /// The soft limit on open descriptors.
  std::uint64_t descriptor_limit = 0;
};

/// Whether this process is the one to reap it.
bool is_own_child(pid_t pid);

/// Tells of each child's end. A process has one, and then adopts its descendants when their parents end.
class Reaper {
 public:
  using Ended = std::function<void(int wait_status)>;

  explicit Reaper(Loop& loop);

  void watch(pid_t child, Ended ended) { watched_[child] = std::move(ended); }
  void forget(pid_t child) { watched_.erase(child); }

  /// The child whose end is being told, or 0. Until that is done, no other process or group gets its numbers.
  pid_t ending() const { return ending_; }

 private:
  void reap();

  pid_t ending_ = 0;
  std::map<pid_t, Ended> watched_;
  Signals signals_;
};

/// Children in a process group of their own, which also holds whatever they start, such as the program behind a
/// wrapper script. The group is killed when this is destroyed, and by the kernel if this process dies.
///
/// For that, members inherit the reading end of a pipe, set to send the group SIGKILL when its writing end closes.
class ProcessGroup {
 public:
  explicit ProcessGroup(Reaper& reaper);
  ProcessGroup(const ProcessGroup&) = delete;
  ~ProcessGroup();

  /// Throws Error(Failure::spawn) if the program cannot be run. Start all members before returning to the loop.
  pid_t start(const Command& command, Reaper::Ended ended);

  /// `others` get it too, once, whether they are in the group or not.
  void signal(int number, std::span<const pid_t> others = {});
  /// Leaves alone what the children have left running.
  void release();
  /// Closes the pipe. If this process dies, the kernel then kills the children, but not what they have started.
  void drop_lifeline();

 private:
  Reaper& reaper_;
  Descriptor lifeline_;
  Descriptor lifeline_holder_;
  pid_t leader_ = 0;
  /// Those that have not been reaped.
  std::vector<pid_t> children_;
};

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

/// Blocking, and closed on exec.
Pipe open_pipe();

}  // namespace libdpm::rte
