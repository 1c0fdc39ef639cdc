#pragma once

#include <map>

#include "rte/manager/standby.hpp"
#include "rte/net/channel.hpp"

namespace libdpm::rte {

/// The manager's end of one connection. The jobs that the client has not confirmed end with it.
class Client {
 public:
  /// `changed` is posted when the client has gone, or has dismissed the manager.
  Client(Tree& tree, Descriptor socket, Callback changed);
  Client(const Client&) = delete;
  ~Client();

  bool has_gone() const { return gone_; }
  bool needs_manager() const { return !gone_ && !dismissed_; }
  /// The connection is to close only when this process exits.
  void linger();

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
  void serve(const request::SignalDependents& signal);
  void serve(const membership::Request& request);

  /// A launch that waits for its turn at the ledger.
  struct Queued {
    request::Launch launch;
    std::shared_ptr<const StandardStreams> streams;
    /// Until then it also waits for slots.
    Deadline patience;
  };

  std::shared_ptr<const StandardStreams> take_streams();
  void await_turn(Ticket ticket);
  void launch_queued(Ticket ticket);
  std::optional<Placement> place(const Queued& queued);
  Job& start_or_unpark(request::Launch& launch, Placement placement,
                       const std::shared_ptr<const StandardStreams>& streams);
  void refuse(Ticket ticket, const std::string& cause);
  Job* job_for(Ticket ticket) const;

  Tree& tree_;
  Callback changed_;
  /// Jobs hold it weakly, to tell a rank its parent's port and their news.
  std::shared_ptr<Channel> channel_;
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
  bool gone_ = false;
};

}  // namespace libdpm::rte
