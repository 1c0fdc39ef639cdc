#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include "comm/engine/message.hpp"
#include "comm/engine/retirement.hpp"
#include "comm/transport/monitor.hpp"

namespace libdpm::comm {

/// Who is in a communicator. Both groups of an intercommunicator are numbered as one, alike on both sides; a number
/// in `everyone` is called a member, to tell it from a rank.
struct Membership {
  Group everyone;
  int self = 0;
  /// The members that ranks in point-to-point calls stand for.
  int remote_first = 0;
  int remote_size = 0;
};

/// One communicator's traffic: its matching queues, and its way out of existence. All of it needs the lock.
///
/// A context comes into being with its communicator or with the first packet for it, whichever is first. It outlives
/// the communicator until every member has given that up, so a packet for an unknown context is early, not late.
/// Only a call-off that a retired member passes on can be late, and then leaves an empty context behind.
class Context final : private Chore, private Operation::Observer {
 public:
  explicit Context(ContextId id) : id_(id) {}
  ~Context();

  void open(Membership membership);

  ContextId id() const { return id_; }
  const Membership& membership() const { return membership_; }
  const std::map<JobId, std::shared_ptr<Job>>& jobs() const { return jobs_; }

  /// Whether send_at_once is worth trying.
  static bool is_tiny(const Buffer& buffer) { return buffer.size() <= 4096; }
  /// A standard send of a tiny buffer that needs no Operation. If it returns false, nothing has happened.
  bool send_at_once(const Buffer& buffer, Lane lane, int member, int tag);

  /// These take the operation's buffer as it stands. A failure shows in its outcome.
  void send(Operation& operation, Lane lane, int member, int tag, PacketKind kind);
  void receive(Operation& operation, const Envelope& pattern);

  /// The message that a receive would match. Throws an Error if there is none, and none can come.
  Message* probe(const Envelope& pattern);
  /// Takes a probed message out of matching.
  std::unique_ptr<Message> claim(Message& message);
  void receive(Operation& operation, std::unique_ptr<Message> message);

  /// The operation completes soon, cancelled or not.
  void cancel(Operation& operation);

  /// A collective holds the context, since it will start more operations.
  void hold() { ++holds_; }
  void release();

  /// Fails the transfers of the collective with that tag, now and later, on every member.
  void call_off(int tag, const Error& cause);
  /// Those tags are about to be used again.
  void forget_call_offs(int first_tag, int count);

  /// The program has given the communicator up. Operations under way go on.
  void retire();
  bool is_retiring() const { return is_retiring_; }
  /// Every member has retired or ended, and no operation is left. Any thread may ask, without the lock.
  bool is_closed() const { return is_closed_.load(std::memory_order_acquire); }

  /// Whether this process has the links that it needs to notice the other jobs' ends.
  bool is_watching() const;

  /// Those that may not have received all that we sent them here.
  const std::set<PeerRef>& talked_to() const { return talked_to_; }
  void note_traffic(Peer& peer) { talked_to_.emplace(&peer); }

  // For the engine.
  void arrive(Peer& sender, const Header& header, ByteView payload);
  void withdraw(const Peer& sender, std::uint32_t sequence);
  void hear_retirement(const Peer& sender, Retirement::Step step, std::vector<JobId> absent);
  /// Fails the receives that wait for such a sender, which is null for a wildcard.
  void fail_receives(const std::function<bool(Peer* sender)>& is_affected, const Error& error);
  void peer_left(const Peer& peer);
  void job_ended(const Job& job);
  bool holds_messages() const { return !unexpected_.empty(); }
  /// It holds only early messages from jobs that have ended.
  bool is_abandoned();

  // For operations.
  void add_work() { ++work_; }
  void finish_work() {
    if (--work_ == 0 && is_retiring_) [[unlikely]]
      reconsider();
  }

 private:
  struct Destination {
    int member = any;
    PeerRef peer;
    bool was_sent_to = false;
  };

  Destination& destination(int member) {
    return recent_ != nullptr && recent_->member == member ? *recent_ : find_destination(member);
  }
  Destination& find_destination(int member);
  void watch_job(Job& job);
  void keep_unexpected(Peer& sender, const Header& header, const Envelope& envelope, ByteView payload);
  void record_match(Operation& receive, const Envelope& envelope) const;
  /// Why no message that matches can ever come.
  std::optional<Error> hopeless(const Envelope& pattern);
  /// Why the collective that the message belongs to cannot succeed, if it belongs to one.
  std::optional<Error> collective_failure(Lane lane, int tag) const;
  bool wants(const Envelope& envelope) const;
  void pass_on_call_off(int tag, const Error& cause);
  void sweep();
  void reconsider();
  void run() override;
  void completed(Operation& flush) override;
  void forget();

  const ContextId id_;
  Membership membership_;
  Route route_;
  std::map<JobId, std::shared_ptr<Job>> jobs_;
  /// The members through which this process hears of those jobs' ends.
  std::vector<PeerRef> watched_;
  /// The first of them to fail.
  const Job* failed_job_ = nullptr;
  bool has_ended_jobs_ = false;
  /// By tag.
  std::map<int, Error> called_off_;
  /// It is in use, no job has ended, and nothing has been called off.
  bool is_untroubled_ = true;

  std::unordered_map<int, Destination> destinations_;
  Destination* recent_ = nullptr;
  std::set<PeerRef> talked_to_;
  MatchQueue<Operation> posted_{RawMatchQueue::Holds::patterns};
  /// Owns its entries.
  MatchQueue<Message> unexpected_{RawMatchQueue::Holds::messages};

  int work_ = 0;
  int holds_ = 0;
  bool is_retiring_ = false;
  enum class Stage { in_use, flushing, in_barrier, draining, closed } stage_ = Stage::in_use;
  std::list<Operation> flushes_;
  int flushes_left_ = 0;
  Retirement retirement_;
  std::atomic<bool> is_closed_{false};
};

}  // namespace libdpm::comm
