#pragma once

#include <functional>
#include <memory>
#include <string>

#include "rte/client/membership_protocol.hpp"
#include "rte/job/job_spec.hpp"
#include "rte/job/job_status.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

/// A job that this process has asked for. Any thread may use it, even after the ManagerClient is gone.
/// Dropping it does nothing to the job.
class LaunchedJob {
 public:
  virtual ~LaunchedJob() = default;

  /// Cheap: the latest snapshot.
  virtual std::shared_ptr<const JobStatus> status() const = 0;

  /// The spawn has succeeded. Until is_confirmed(), the manager ends the job if this process goes away.
  virtual void confirm() = 0;
  /// Whether that message has left this process, or never can.
  virtual bool is_confirmed() const = 0;
  /// Ends every rank.
  virtual void cancel() = 0;
  virtual void signal(int number) = 0;
};

/// This process's line to the process manager of its job's tree on this host. Any thread may call it, but not from
/// the loop; it is destroyed after the loop has stopped.
class ManagerClient {
 public:
  /// Opens nothing yet. `changed` runs on the loop whenever a job or parent_port() has changed.
  ManagerClient(Loop& loop, ProcessName self, Callback changed);
  ~ManagerClient();

  /// Starts a job whose ranks will connect to `parent_port`, and first the manager if there is none.
  /// The job gets the caller's present environment. Does not wait for the manager's answer.
  /// With an empty port the job has no parent, and no spawn waits for it.
  std::shared_ptr<LaunchedJob> launch(const JobSpec& spec, const std::string& parent_port);

  /// For a rank with a LaunchEnvironment and a parent, after the native MPI_Init.
  void report_arrival();

  /// In place of that, for any rank of a resilient job: gives the other ranks its address. `hear` runs on the loop.
  void enrol(Bytes address, std::function<void(const membership::News&)> hear);
  /// After enrol(). The loop may call this too.
  void ask(membership::Request request);

  /// The port at which this rank's parent accepts. Nothing while the job is parked, waiting for a spawn to use it.
  std::optional<std::string> parent_port() const;

  /// Calls back, on the loop, once every job of the tree has ended and the manager has cleaned up and gone.
  void dismiss_manager(Callback gone);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace libdpm::rte
