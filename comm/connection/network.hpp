#pragma once

#include <functional>
#include <map>
#include <memory>

#include "comm/connection/helper.hpp"
#include "comm/connection/job.hpp"
#include "comm/connection/process_manager.hpp"

namespace libdpm::comm {

class ConnectionManager;

/// The jobs and peers that this process deals with, from the first word to their end.
///
/// Every method needs the progress lock unless it says otherwise.
class Network final {
 public:
  /// What stands on the network. It is called with the lock held, on any thread.
  class Client {
   public:
    /// In the order sent. The packet's route is its connection's route_in().
    virtual void deliver(Peer& peer, const Header& header, ByteView payload) = 0;
    /// A failure domain has ended: that rank, or the `whole_job`. Its packets are delivered, and its transfers over.
    virtual void ended(Job& job, int rank) = 0;
    virtual void linked(Peer& peer) = 0;
    /// This process lacks something to open a link with. It goes on trying.
    virtual void cannot_link(Peer& peer, const Error& error) = 0;
    /// Starts to find a peer's business card, and then has it dialled again. False if it cannot.
    virtual bool locate(Peer& peer) = 0;
    /// Whether a caller who shows this secret, which is not the process's own, may link.
    virtual bool admits(const rte::Secret& secret) = 0;
    virtual bool has_waiting_callers() = 0;
    /// Whether the program has spent the time since the last call waiting in MPI.
    virtual bool has_been_waiting() = 0;
    /// The program waits for messages that there is no memory to make way for.
    virtual void starve() = 0;

   protected:
    ~Client() = default;
  };

  /// Starts to listen. The helper thread starts with start().
  Network(ProgressLock& progress_lock, ProcessName self, Client& client);
  ~Network();

  // These do without the lock.
  void start() { helper_.start(); }
  /// Closes everything at once.
  void stop();
  /// Runs work on the helper thread, with the lock, and waits for it. An Error that it throws is thrown here.
  void on_helper(const std::function<void()>& work);
  Helper& helper() { return helper_; }
  ConnectionManager& connection_manager() { return *connection_manager_; }
  const BusinessCard& own_card() const;
  const rte::TransportChoice& transport_choice() const { return transport_choice_; }
  ProgressLock& progress_lock() { return progress_lock_; }
  Client& client() { return client_; }
  ProcessName self() const { return self_; }

  /// Makes a record if there is none.
  std::shared_ptr<Job> job(JobId id);
  std::shared_ptr<Job> known_job(JobId id) const;
  Job& own_job() { return *own_job_; }
  /// Of all jobs, running or not.
  std::vector<PeerRef> peers() const;
  ReceiveBudget& budget() { return budget_; }

  /// Runs work on the helper thread after a delay, with the lock. Both run and drop it there.
  void later(Seconds delay, std::function<void()> work);

  // In a resilient job.

  /// Before any peer in this job is needed. The manager outlives the network.
  void attach(ProcessManager& manager) { process_manager_ = &manager; }
  /// Whether the process is in this job, and the process manager speaks for it.
  bool is_supervised(ProcessName process) const { return process_manager_ != nullptr && process.job == self_.job; }
  /// Has the business card of a rank of this job put among the job's, in time.
  void look_up(int rank) { process_manager_->look_up(rank); }
  void learn_card(const BusinessCard& card);

  // Endings: network_endings.cpp.

  /// Ends the process's failure domain in this one's eyes, once what it has sent is read. The first failure's cause
  /// stands, but word that it has finalized outranks that.
  void end(ProcessName process, Job::State verdict, const std::string& cause);
  /// The same on another process's word.
  void hear(const link::Ended& news);
  /// It cannot be reached. If it is supervised, the process manager decides what that means.
  void presume_failed(ProcessName process, const std::string& cause);

  /// The last few domains that have failed, whether or not their jobs still have records.
  const std::vector<ProcessName>& recent_failures() const { return recent_failures_; }
  /// The peer is about to leave, perhaps because of these failures. So that a cause is seen before its effect, it does
  /// not count as finalized until they are known here too, or a second has passed.
  void catch_up_with(Peer& peer, std::vector<ProcessName> failures);
  /// Runs work at that time, which may be now.
  void once_caught_up(Peer& peer, std::function<void()> work);

  /// Says Goodbye on every link, and on each that opens from now on.
  void say_goodbye();
  void send_abort(std::span<const JobId> jobs, int code);
  /// Whether the kernel has been given all that was sent.
  bool is_flushed() const;

  // For peers and jobs.

  /// Its link has closed without a word.
  void lost(Peer& peer, const std::string& cause);
  /// Something has gone wrong that a clean exit, or the end of this job, would explain too. Unless word of that follows
  /// or a link to the peer opens, it has failed.
  void suspect(Peer& peer, const std::string& cause);
  /// As Client::locate().
  bool locate(Peer& peer);
  void linked(Peer& peer);
  [[noreturn]] void obey_abort(const Peer& sender, int code);
  /// Closes the peer's link and frees its record, if nothing has come to refer to it in a while.
  void sweep_later(Peer& peer);
  void review_budget_later();
  void forget(JobId id) { jobs_.erase(id); }

 private:
  void for_each_peer(const std::function<void(Peer&)>& visit) const;
  void sweep();
  void review_budget();
  bool lags_behind(const Peer& peer) const;
  void conclude(const std::shared_ptr<Job>& job, int domain_rank, Deadline for_manager);
  bool is_told(const Peer& peer, JobId about) const;
  void spread(const link::Ended& news);
  void bring_up_to_date(Peer& peer);
  void close(Job& job, int domain_rank);
  void close_all_jobs();

  ProgressLock& progress_lock_;
  Client& client_;
  const ProcessName self_;
  const rte::TransportChoice transport_choice_;
  Helper helper_;
  ReceiveBudget budget_;
  std::map<JobId, std::weak_ptr<Job>> jobs_;
  std::shared_ptr<Job> own_job_;
  ProcessManager* process_manager_ = nullptr;
  std::vector<ProcessName> recent_failures_;
  HookedList<Peer> idle_;
  bool is_sweep_due_ = false;
  bool is_review_due_ = false;
  bool said_goodbye_ = false;

  struct Postponed {
    Postponed(rte::Loop& loop, std::function<void()> postponed) : timer(loop), work(std::move(postponed)) {}
    rte::Timer timer;
    std::function<void()> work;
  };
  std::list<Postponed> postponed_;
  std::unique_ptr<ConnectionManager> connection_manager_;
};

}  // namespace libdpm::comm
