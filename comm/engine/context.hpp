#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "comm/engine/agreement.hpp"
#include "comm/engine/disconnect_barrier.hpp"
#include "comm/engine/ended_members.hpp"
#include "comm/engine/message.hpp"
#include "comm/engine/revocation.hpp"
#include "comm/engine/topic.hpp"
#include "comm/transport/progress_lock.hpp"

namespace libdpm::comm {

class ProgressEngine;

/// Who is in a communicator. Both groups of an intercommunicator are numbered as one, alike on both sides; a number
/// in `everyone` is called a member, to tell it from a rank.
struct Membership {
  Group everyone;
  int self = 0;
  /// The members that ranks in point-to-point calls stand for.
  int remote_first = 0;
  int remote_size = 0;

  Group group_of(std::span<const MemberSet::Range> members) const;
};

/// The outcome of an agreement. Once it is made, any thread may read it without the lock.
struct Decision {
  std::atomic<bool> is_made{false};
  Ballot ballot;
};

/// An agreement's number in its context, and a note.
using AgreementMail = std::pair<std::int64_t, Agreement::Note>;

/// One communicator's traffic: its matching queues, and its way out of existence. All of it needs the lock.
///
/// A context comes into being with its communicator or with the first packet for it, whichever is first. It outlives
/// the communicator until every member has given that up, so a packet for an unknown context is early, not late.
/// Only a collective's error or revocation that a disconnected member passes on can be late, and then leaves an empty
/// context behind.
class Context final : private DeferredCall, private Operation::Observer {
 public:
  Context(ProgressEngine& engine, ContextId id) : engine_(engine), id_(id), route_(Route::of(id, any)) {}
  ~Context();

  void open(Membership membership);

  /// Any thread may ask, without the lock.
  ProgressEngine& engine() const { return engine_; }
  ContextId id() const { return id_; }
  const Membership& membership() const { return membership_; }
  const std::map<JobId, std::shared_ptr<Job>>& jobs() const { return jobs_; }
  /// Any thread may ask, without the lock.
  bool has_resilient_members() const { return has_resilient_members_; }

  /// Whether send_at_once is worth trying.
  static bool is_tiny(const Buffer& buffer) { return buffer.size() <= 4096; }
  /// A standard send of a tiny buffer that needs no Operation. If it returns false, nothing has happened.
  bool send_at_once(const Buffer& buffer, TrafficClass traffic_class, int member, int tag);

  /// These take the operation's buffer as it stands. A failure shows in its outcome.
  void send(Operation& operation, TrafficClass traffic_class, int member, int tag, PacketKind kind);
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
  void fail_collective(int tag, const Error& cause);
  /// Those tags are about to be used again.
  void forget_collective_errors(int first_tag, int count);

  const EndedMembers& ended() const { return ended_; }
  /// Of a member that has ended.
  Error error_of(int member) const;
  /// Of the first member to fail.
  const std::optional<Error>& failure() const { return failure_; }
  /// See EndedMembers::acknowledge. Receives from any source then wait for the other senders again.
  int acknowledge_failures(int count);
  /// Of a member that could send to this one, unless all such failures are acknowledged.
  std::optional<Error> unacknowledged_failure() const;

  /// Fails all transfers, now and later, on every member. Agreements go on.
  void revoke();
  /// Any thread may ask, without the lock.
  bool is_revoked() const { return is_revoked_.load(std::memory_order_relaxed); }
  static Error revoked_error() { return {Failure::revoked, "the communicator has been revoked"}; }
  /// If it is revoked: tells the peer so, ahead of something that would mislead one that did not know.
  void warn_of_revocation(Peer& peer);

  /// Enters the next agreement. Every member that still runs enters them all, in one order.
  std::shared_ptr<const Decision> agree(Ballot own);

  /// The program has given the communicator up. Operations under way go on.
  void disconnect();
  bool is_disconnecting() const { return is_disconnecting_; }
  /// Every member has disconnected or ended, and no operation is left. Any thread may ask, without the lock.
  bool is_closed() const { return is_closed_.load(std::memory_order_acquire); }

  /// Whether this process has the links that it needs to notice ends in the other jobs.
  bool is_watching() const;

  /// Those that may not have received all that we sent them here.
  const std::set<PeerRef>& talked_to() const { return talked_to_; }
  void note_traffic(Peer& peer) { talked_to_.emplace(&peer); }

  // For the engine.
  void arrive(Peer& sender, const Header& header, ByteView payload);
  void withdraw(const Peer& sender, std::uint32_t sequence);
  void hear_barrier_step(const Peer& sender, DisconnectBarrier::Step step, std::vector<JobId> absent);
  void hear_revocation(int member);
  /// False if that agreement is over.
  bool hear_agreement(std::int64_t number, Agreement::Letter letter);
  /// Fails the receives that wait for such a sender, which is null for a wildcard.
  void fail_receives(const std::function<bool(Peer* sender)>& is_affected, const Error& error);
  /// The peer needs its buffers back.
  void spool_messages_of(const Peer& peer);
  void peer_left(const Peer& peer);
  /// As Network::Client::ended().
  void hear_of_end(Job& job, int rank);
  bool holds_messages() const { return !unexpected_.empty(); }
  /// It holds only early messages from processes that have failed.
  bool is_abandoned();

  // For operations.
  void add_work() { ++work_; }
  void finish_work() {
    if (--work_ == 0 && is_disconnecting_) [[unlikely]]
      reconsider();
  }

 private:
  struct Destination {
    int member = any;
    PeerRef peer;
    bool was_sent_to = false;
  };

  struct OpenAgreement {
    Agreement agreement;
    /// Null until this process has entered.
    std::shared_ptr<Decision> decision;
    bool has_deadline = false;
  };
  /// The number of the agreement that serves as the disconnect barrier.
  static constexpr std::int64_t last_agreement = -1;

  bool is_open() const { return !jobs_.empty(); }
  Destination& destination(int member) {
    return recent_ != nullptr && recent_->member == member ? *recent_ : find_destination(member);
  }
  Destination& find_destination(int member);
  void watch_job(Job& job);
  void keep_unexpected(Peer& sender, const Header& header, const Envelope& envelope, ByteView payload);
  void record_match(Operation& receive, const Envelope& envelope) const;
  /// Why no message that matches can ever come.
  std::optional<Error> hopeless(const Envelope& pattern, bool outlasts_failures);
  /// Why the message is of no use: the context is revoked, or it belongs to a collective that cannot succeed.
  std::optional<Error> refusal(TrafficClass traffic_class, int tag) const;
  bool wants(const Envelope& envelope) const;
  void pass_on_collective_error(int tag, const Error& cause);
  void sweep();
  void reconsider();
  void run() override;
  void completed(Operation& flush) override;
  void forget();
  void record_end(const Job& job, int rank);
  void review_senders();
  void enter_barrier();
  bool has_own_job_ended() const { return ended_.all().contains(membership_.self); }

  // context_recovery.cpp
  std::shared_ptr<const Decision> enter_agreement(std::int64_t number, Ballot own);
  void advance_recovery();
  /// Whether it is over.
  bool advance(std::int64_t number, OpenAgreement& open);
  void watch_for_dispute(std::int64_t number, OpenAgreement& open);
  void settle_dispute(std::int64_t number, const MemberSet& reported);
  void post(int member, Topic topic, ByteView content);

  ProgressEngine& engine_;
  const ContextId id_;
  Membership membership_;
  Route route_;
  std::map<JobId, std::shared_ptr<Job>> jobs_;
  bool has_resilient_members_ = false;
  /// The peers through which this process hears of the ends in those jobs.
  std::vector<PeerRef> watched_;
  /// By tag.
  std::map<int, Error> failed_collectives_;
  /// It is in use, no member has ended, and it is not revoked, and no collective has failed.
  bool is_untroubled_ = true;
  std::atomic<bool> is_revoked_{false};

  std::unordered_map<int, Destination> destinations_;
  Destination* recent_ = nullptr;
  std::set<PeerRef> talked_to_;
  MatchQueue<Operation> posted_{RawMatchQueue::Holds::patterns};
  /// Owns its entries.
  MatchQueue<Message> unexpected_{RawMatchQueue::Holds::messages};

  int work_ = 0;
  int holds_ = 0;
  bool is_disconnecting_ = false;
  enum class Stage { in_use, flushing, in_barrier, draining, closed } stage_ = Stage::in_use;
  std::list<Operation> flushes_;
  int flushes_left_ = 0;
  DisconnectBarrier disconnect_barrier_;
  /// In its place, if there are resilient members.
  std::shared_ptr<const Decision> last_decision_;
  std::atomic<bool> is_closed_{false};

  EndedMembers ended_;
  std::optional<Error> failure_;
  std::optional<int> unacknowledged_sender_;
  Revocation revocation_;
  std::map<std::int64_t, OpenAgreement> agreements_;
  std::int64_t agreements_entered_ = 0;
};

}  // namespace libdpm::comm
