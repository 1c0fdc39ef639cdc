#pragma once

#include <map>
#include <memory>
#include <optional>

#include "rte/bootstrap/pmix_server.hpp"
#include "rte/manager/agents.hpp"
#include "rte/manager/job.hpp"
#include "rte/manager/shared_ledger.hpp"
#include "rte/process/scratch_folder.hpp"

namespace libdpm::rte {

/// The jobs that descend from one root, and what they share.
class Tree {
 public:
  /// `job_gone` runs after each job is removed.
  Tree(Loop& its_loop, JobId root, Callback job_gone);

  Loop& loop;
  const JobId id;
  /// That jobs on this host may use.
  const int processors;
  Reaper reaper;
  Ledger ledger;
  SharedLedger shared_ledger{loop, id, ledger};

  /// The manager is on its way out, and leaves new jobs to the next one.
  bool is_closing = false;

  // Each is made on first use, when there is a spawn to report a failure to.
  /// In shared memory, as it holds the ranks' segments.
  const std::string& folder();
  PmixServer& pmix();
  Agents& agents();

  /// Throws Error(Failure::spawn) unless there are descriptors for the connections that all ranks have yet to make.
  /// A PMIx server that once runs out of them never accepts again.
  void require_descriptors() const;

  /// Takes the job and starts it. It stays until a turn of the loop after it has ended.
  Job& start(std::unique_ptr<Job> job);
  void remove_soon(JobId job);
  /// Calls back, now or later, when there is no job but parked ones.
  void when_idle(Callback idle);

  /// Null if there is none.
  Job* find(JobId job) const;
  /// Those that depend on a resilient job.
  std::vector<Job*> dependents_of(JobId job) const;
  /// Signals a job and its dependents.
  void signal(Job& job, int number) const;
  const std::map<JobId, std::unique_ptr<Job>>& jobs() const { return jobs_; }

 private:
  void tell_if_idle();

  Callback job_gone_;
  std::vector<Callback> awaiting_idle_;
  std::optional<ScratchFolder> folder_;
  std::optional<PmixServer> pmix_;
  std::optional<Agents> agents_;
  std::map<JobId, std::unique_ptr<Job>> jobs_;
};

}  // namespace libdpm::rte
