#pragma once

#include <functional>
#include <map>
#include <memory>

#include "rte/bootstrap/job_model.hpp"
#include "rte/client/manager_protocol.hpp"
#include "rte/manager/membership.hpp"
#include "rte/manager/starter.hpp"
#include "rte/names/name_store.hpp"
#include "rte/placement/ledger.hpp"
#include "rte/process/streams.hpp"

namespace libdpm::rte {

class Tree;

/// One job's life: which ranks have come how far, and whether the way that one ended is a failure.
/// The first failure ends every rank, and no later one replaces it. In a resilient job the death of a rank is no
/// failure.
///
/// The *dependents* of a resilient job are its descendants that are not detached, and have not been disconnected from.
/// They get its signals, and end if it fails. A rank cannot see to that, since to it an abort looks like many deaths.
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

  bool is_resilient() const { return order_.spec.resilient; }
  bool depends_on(JobId job) const;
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
  /// Its parent has disconnected: it gives its slots back, and depends on nobody.
  void release();

  // For its Starter, and for its ranks.

  /// 'rank 3 of "worker"', with its host if the job is not on this one alone.
  std::string describe(int rank) const;
  void rank_started(int rank, int pid);
  void all_started();
  /// As joined(), for a singleton. Its finalize is then heard of before its exit.
  void joined_by_check_in(int rank);
  /// `tell` gets the parent's port once the job has a parent, and in a resilient job the news of the other ranks.
  using Tell = std::function<void(const ManagerNotice&)>;
  void rank_arrived(const request::Arrive& arrival, Tell tell);
  /// From a rank of a resilient job that has arrived. Throws an Error if it is malformed.
  void serve(int rank, const membership::Request& request);
  void rank_ended(int rank, int wait_status);
  /// A rank of a resilient job is out of the manager's reach, and counts as dead.
  void rank_vanished(int rank, const std::string& cause);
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

  // In job_resilience.cpp.
  std::vector<JobId> find_ancestors() const;
  void judge_resilient_exit(int rank, int wait_status);
  void rank_died(int rank, const std::string& how, int exit_code);
  void report_death(int rank, const std::string& how, int exit_code);
  void rank_finalized(int rank);
  void rank_is_unreachable(int reporter, const membership::Unreachable& report);
  void count_survivor(int exit_code);
  bool must_outlast_dependents() const;
  void settle_outcome();
  void leave_ancestors();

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
  bool has_singletons_ = false;
  int running_ = 0;
  int joined_ = 0;
  int arrived_ = 0;
  /// A rank that exited with status 0 and never spoke, which is fine unless another does speak.
  std::optional<int> absentee_;
  Timer joining_;
  Timer dying_;

  std::optional<std::string> parent_port_;
  std::vector<Tell> awaiting_port_;
  std::function<void(const JobStatus&)> changed_;
  std::optional<Urgency> announcing_;
  Timer announcement_;

  /// The resilient jobs that this one is a dependent of. Those that have ended may be missing.
  std::vector<JobId> ancestors_;
  // For a resilient job.
  Membership membership_;
  Timer spreading_;
  bool is_spreading_due_ = false;
  /// It has got a signal that asks it to end, so a death is no accident.
  bool is_told_to_end_ = false;
  /// One of its ranks, or of a resilient dependent's, has ended normally.
  bool has_survivor_ = false;
  /// What the job fails with if none does.
  std::optional<std::pair<std::string, int>> first_death_;
  /// It would have concluded, but for its dependents.
  bool is_outlasting_ = false;

  NameStore names_;
  /// Ports by service.
  Info published_;
  /// Through the bootstrap protocol, which does not tell whether they are still connected. They fail with this job.
  std::vector<JobId> spawned_;
  std::unique_ptr<Starter> starter_;
};

}  // namespace libdpm::rte
