#pragma once

#include <functional>
#include <map>
#include <memory>

#include "rte/bootstrap/job_model.hpp"
#include "rte/launch/manager_protocol.hpp"
#include "rte/manager/starter.hpp"
#include "rte/manager/streams.hpp"
#include "rte/names/name_store.hpp"
#include "rte/placement/ledger.hpp"

namespace libdpm::rte {

class Tree;

/// One job's life: which ranks have come how far, and whether the way that one ended is a failure.
/// The first failure ends every rank, and no later one replaces it.
class Job final : public JobControl {
 public:
  Job(Tree& tree, JobOrder order, Placement placement, std::shared_ptr<const StandardStreams> streams);
  ~Job() override;

  Tree& tree() const { return tree_; }
  const JobOrder& order() const { return order_; }
  const Placement& placement() const { return placement_; }
  const std::shared_ptr<const StandardStreams>& streams() const { return streams_; }
  const JobStatus& status() const { return status_; }
  const JobModel& model() const { return model_; }
  JobModel& model() { return model_; }

  /// A spawn waits for the ranks to connect to it.
  bool has_waiting_parent() const { return order_.parent && status_.connects_back && !model_.spawner; }
  /// It has no parent's port yet: it has been started ahead of the spawn that may use it.
  bool is_parked() const { return has_waiting_parent() && !parent_port_; }
  bool is_confirmed() const { return confirmed_; }
  /// The tree has more ranks than the host has processors.
  bool is_crowded() const { return crowded_; }

  /// How many more of the manager's descriptors its ranks will take, for their connections and streams.
  int descriptors_due() const;
  /// Closes those that it can do without, if all ranks are through MPI_Init.
  void spare_descriptors();

  // For whoever asked for the job.

  /// A failure shows in the status.
  void start();
  /// `changed` gets the status soon after each change. Changes that nobody waits for are gathered into one.
  void observe(std::function<void(const JobStatus&)> changed);
  /// Hands the ranks their parent's port, and takes over the slots that the spawn has leased.
  void assign_parent(std::string port, std::shared_ptr<void> lease);
  /// From now on nobody waits for the job's start, so a failure is printed on its standard error.
  void confirm() { confirmed_ = true; }
  /// Ends it without a word.
  void cancel(const std::string& cause);
  void signal(int number);

  // For its Starter, and for its ranks.

  /// 'rank 3 of "worker"', with its host if the job is not on this one alone.
  std::string describe(int rank) const;
  void rank_started(int rank, int pid);
  void all_started();
  /// `tell_port` is called once the job has a parent.
  void rank_arrived(int rank, int pid, std::function<void(const std::string&)> tell_port);
  void rank_ended(int rank, int wait_status);
  void fail(const std::string& cause, int exit_code = 1);
  void conclude();

  void joined(int rank) override;
  void left(int rank) override;
  void lost(int rank) override;
  void aborted(std::optional<int> rank, int exit_code, std::string_view text) override;
  void publish(const std::string& service, const std::string& port, const Info& info) override;
  void unpublish(const std::string& service) override;
  std::optional<std::string> lookup(const std::string& service) override;
  std::vector<std::string> published() const override;
  JobId spawn(int rank, const SpawnRequest& request) override;
  const JobModel* find_job(JobId id) const override;

 private:
  enum class Urgency { now, soon };

  void record_exit(int rank, int wait_status);
  void record_held_exit(int rank);
  void record_held_exits();
  void judge_exit(int rank, int wait_status);
  void await_all_joining();
  void announce(Urgency urgency);

  Tree& tree_;
  const JobOrder order_;
  Placement placement_;
  std::shared_ptr<const StandardStreams> streams_;
  JobModel model_;
  JobStatus status_;
  bool crowded_ = false;
  bool confirmed_ = false;

  std::vector<bool> left_;
  std::vector<bool> lost_;
  /// Wait statuses of ranks whose last words the PMIx server may not have read yet.
  std::map<int, int> held_exits_;
  Timer holding_;
  int running_ = 0;
  int joined_ = 0;
  int arrived_ = 0;
  /// A rank that exited with status 0 and never spoke, which is fine unless another does speak.
  std::optional<int> absentee_;
  Timer joining_;
  Timer dying_;

  std::optional<std::string> parent_port_;
  std::vector<std::function<void(const std::string&)>> awaiting_port_;
  std::function<void(const JobStatus&)> changed_;
  std::optional<Urgency> announcing_;
  Timer announcement_;

  NameStore names_;
  /// Ports by service.
  Info published_;
  /// Through the bootstrap protocol, which does not tell whether they are still connected. They fail with this job.
  std::vector<JobId> spawned_;
  std::unique_ptr<Starter> starter_;
};

}  // namespace libdpm::rte
