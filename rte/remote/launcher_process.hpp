#pragma once

#include <functional>
#include <string>

#include "rte/process/process.hpp"

namespace libdpm::rte {

/// What starts the shims of one job, and serves its MPI_Init: the site's launcher, or an agent.
class ShimSource {
 public:
  /// Called once, when no shim is left: 'mpiexec exited with status 1: "what it has printed"', and a status above 0.
  using Ended = std::function<void(const std::string& cause, int exit_code)>;

  virtual ~ShimSource() = default;

  /// What a rank needs on top of its program's variables.
  virtual void add_variables(Environment& /*environment*/, int /*rank*/) const {}
  /// All that it was to start have called the manager.
  virtual void all_have_called() {}
  /// Ends it, unless it ends by itself within `patience`.
  virtual void dismiss(Seconds patience) = 0;
};

/// A run of srun or mpiexec.
class LauncherProcess final : public ShimSource {
 public:
  /// For a launcher to exit by itself once its processes have, and then again after SIGTERM.
  static constexpr Seconds exit_patience{3};

  /// Throws Error(Failure::spawn) if it cannot be run.
  LauncherProcess(Loop& loop, Reaper& reaper, Command command, Ended ended);

  void all_have_called() override { inspection_.cancel(); }
  void dismiss(Seconds patience) override;
  /// Blocks until it has ended, and ends it if it has not by the deadline.
  void await_end(Deadline deadline);

 private:
  void inspect();

  ProcessGroup group_;
  std::string name_;
  Descriptor output_;
  /// Zero once it has ended.
  pid_t pid_ = 0;
  /// Why it was killed, if that tells more than its own end.
  std::string cause_;
  Timer inspection_;
  Timer dismissal_;
};

/// The gist of what a failed launcher has printed, on one line.
std::string gist_of(std::string_view output);

/// A file in memory, for what a process prints.
Descriptor open_transcript();

/// 'exited with status 1: "the gist of the transcript"'
std::string last_words(int wait_status, const Descriptor& transcript);

}  // namespace libdpm::rte
