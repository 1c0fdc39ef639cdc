#pragma once

#include <map>

#include "rte/manager/standby.hpp"

namespace libdpm::rte {

/// The manager's end of one connection, which is a socket of this host or passes through a shim. The jobs that the
/// client has not confirmed end with it.
class Client {
 public:
  /// The descriptors that came with a request.
  using TakeAttachment = std::function<std::vector<Descriptor>()>;

  /// `take_attachment` is null for a client behind a shim.
  Client(Tree& tree, Job::Tell tell, TakeAttachment take_attachment);
  Client(const Client&) = delete;
  ~Client();

  /// Throws an Error if the request is malformed.
  void receive(ByteView frame);

  /// The manager need not stay for it.
  bool has_dismissed_manager() const { return dismissed_; }

 private:
  void serve(request::Launch& launch);
  void serve(const request::Confirm& confirm);
  void serve(const request::Cancel& cancel);
  void serve(const request::Signal& signal);
  void serve(const request::Arrive& arrival);
  void serve(const request::Dismiss&);
  void serve(const request::List&);
  void serve(const request::Kill& kill);
  void serve(const request::Release& release);
  void serve(const request::Outlast&);
  void serve(const membership::Request& request);

  /// A launch that waits for its turn at the ledger.
  struct Queued {
    request::Launch launch;
    std::shared_ptr<const StandardStreams> streams;
    /// Until then it also waits for slots.
    Deadline patience;
  };

  bool is_behind_shim() const { return !take_attachment_; }
  void tell(const ManagerNotice& notice) const { (*tell_)(notice); }
  /// Does nothing once the client has gone.
  Job::Tell tell_later() const;
  std::shared_ptr<const StandardStreams> choose_streams(JobOrder& order);
  void await_turn(Ticket ticket);
  void launch_queued(Ticket ticket);
  std::optional<Placement> place(const Queued& queued);
  Job& start_or_unpark(request::Launch& launch, Placement placement,
                       const std::shared_ptr<const StandardStreams>& streams);
  void refuse(Ticket ticket, const std::string& cause);
  Job* job_for(Ticket ticket) const;

  Tree& tree_;
  const std::shared_ptr<Job::Tell> tell_;
  const TakeAttachment take_attachment_;
  std::map<Ticket, Queued> queued_;
  std::map<Ticket, JobId> jobs_;
  /// For the launches that wait for slots.
  std::vector<Ticket> postponed_;
  Timer next_attempt_;
  /// The rank that the client has arrived as.
  std::optional<ProcessName> rank_;
  Standby standby_;
  bool welcomed_ = false;
  bool dismissed_ = false;
};

}  // namespace libdpm::rte
