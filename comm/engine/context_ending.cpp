// A context's endings: peers that leave, members that end, and its own disconnect.

#include "comm/engine/context.hpp"
#include "comm/engine/progress_engine.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {

void Context::spool_messages_of(const Peer& peer) {
  unexpected_.for_each([&](Message& message) {
    if (&message.sender() == &peer) message.spool();
  });
}

void Context::peer_left(const Peer& peer) {
  if (jobs_.contains(peer.name.job)) sweep();
}

void Context::hear_of_end(Job& job, int rank) {
  if (!jobs_.contains(job.id)) return;
  record_end(job, rank);
  const auto is_gone = [&](const PeerRef& peer) { return peer->name == ProcessName{job.id, rank}; };
  if (std::erase_if(watched_, is_gone) > 0 && !engine_.is_leaving()) watch_job(job);
  sweep();
  engine_.progress_lock().schedule(*this);
}

void Context::record_end(const Job& job, int rank) {
  const bool has_failed = job.state_of(rank) == Job::State::failed;
  if (rank == whole_job) {
    disconnect_barrier_.job_ended(job.id);
    int first = 0;
    for (const Run& run : membership_.everyone.runs()) {
      if (run.job == job.id) ended_.add({first, first + run.count}, has_failed);
      first += run.count;
    }
  } else if (const std::optional<int> member = membership_.everyone.rank_of({job.id, rank})) {
    ended_.add({*member, *member + 1}, has_failed);
  } else {
    return;
  }
  is_untroubled_ = false;
  if (!has_failed) return;
  if (!failure_) failure_ = job.error(rank);
  review_senders();
}

void Context::review_senders() {
  MemberSet senders;
  senders.add({membership_.remote_first, membership_.remote_first + membership_.remote_size});
  const MemberSet failed = senders.intersection(ended_.failed()).without(ended_.acknowledged());
  unacknowledged_sender_ = failed.empty() ? std::nullopt : std::optional(failed.ranges()[0].first);
}

Error Context::error_of(int member) const {
  const ProcessName name = membership_.everyone.at(member);
  return jobs_.at(name.job)->error(name.rank);
}

std::optional<Error> Context::unacknowledged_failure() const {
  return unacknowledged_sender_ ? std::optional(error_of(*unacknowledged_sender_)) : std::nullopt;
}

bool Context::is_abandoned() {
  if (is_open()) return false;
  bool is_awaited = false;
  // A sender may finalize before this process has come out of the constructor that both have gone through.
  unexpected_.for_each([&](const Message& message) {
    const Peer& sender = message.sender();
    is_awaited |= sender.job.state_of(sender.name.rank) != Job::State::failed;
  });
  return !is_awaited && !disconnect_barrier_.has_heard() && failed_collectives_.empty() && agreements_.empty() &&
         !is_revoked();
}

// Fails the receives that nothing can match any more, and drops the messages that nothing will receive.
void Context::sweep() {
  posted_.for_each([this](Operation& receive) {
    std::optional<Error> error = hopeless(receive.envelope, receive.outlasts_failures);
    if (!error && stage_ == Stage::draining) {
      error.emplace(Failure::comm, "every member has given the communicator up, and none had sent this message");
    }
    if (!error) return;
    posted_.remove(receive);
    receive.abandon(*error);
  });
  unexpected_.for_each([this](Message& message) {
    if (wants(message.envelope)) return;
    if (message.is_unanswered()) warn_of_revocation(message.sender());
    claim(message);
  });
}

void Context::fail_receives(const std::function<bool(Peer* sender)>& is_affected, const Error& error) {
  posted_.for_each([&](Operation& receive) {
    if (!is_affected(receive.peer_)) return;
    posted_.remove(receive);
    receive.abandon(error);
  });
}

void Context::release() {
  if (--holds_ == 0 && is_disconnecting_) reconsider();
}

void Context::disconnect() {
  if (std::exchange(is_disconnecting_, true)) return;
  for (const auto& [id, job] : jobs_) {
    if (--job->users == 0 && job->was_disconnected) job->until_disconnect.reset();
  }
  reconsider();
}

void Context::hear_barrier_step(const Peer& sender, DisconnectBarrier::Step step, std::vector<JobId> absent) {
  disconnect_barrier_.hear(sender.name, step, std::move(absent));
  reconsider();
}

void Context::completed(Operation&) {
  if (--flushes_left_ == 0) reconsider();
}

void Context::reconsider() {
  if (is_disconnecting_ && !(is_closed() && (has_resilient_members_ || disconnect_barrier_.is_over())))
    engine_.progress_lock().schedule(*this);
}

// A member enters the barrier only when all that it sent has arrived. So when the barrier is complete, no packet for
// this context is under way, and a receive that is still posted will never match.
void Context::run() {
  advance_recovery();
  if (!is_disconnecting_) return;
  if (stage_ == Stage::in_use && holds_ == 0) {
    stage_ = Stage::flushing;
    is_untroubled_ = false;
    sweep();
    for (const PeerRef& peer : talked_to_) {
      ++flushes_left_;
      flushes_.emplace_back().observer = this;
      engine_.flush(*peer, PacketKind::flush, flushes_.back());
    }
  }
  if (stage_ == Stage::flushing && flushes_left_ == 0) enter_barrier();
  for (const auto& [to, step, absent] : disconnect_barrier_.advance()) {
    engine_.notify(jobs_.at(to.job)->peer(to.rank), PacketKind::disconnect_barrier, static_cast<int>(step), &route_,
                   absent.empty() ? Bytes() : rte::encode(absent));
  }
  if (stage_ == Stage::in_barrier &&
      (last_decision_ ? last_decision_->is_made.load() : disconnect_barrier_.is_complete())) {
    stage_ = Stage::draining;
    sweep();
  }
  if (stage_ == Stage::draining && work_ == 0) {
    stage_ = Stage::closed;
    is_closed_.store(true, std::memory_order_release);
    engine_.progress_lock().announce();
  }
  if (stage_ == Stage::closed && (has_resilient_members_ || disconnect_barrier_.is_over())) forget();
}

void Context::enter_barrier() {
  stage_ = Stage::in_barrier;
  if (!has_resilient_members_) return disconnect_barrier_.enter(membership_.everyone, engine_.self());
  // A resilient rank that is leaving need not enter: it is about to end, which counts as arriving.
  if (!engine_.is_leaving() || !is_resilient(engine_.self().job)) last_decision_ = enter_agreement(last_agreement, {});
}

// The program may hold the communicator for a while yet, but that is no reason to keep a link.
void Context::forget() {
  DeferredCall::unlink();
  recent_ = nullptr;
  destinations_.clear();
  talked_to_.clear();
  watched_.clear();
  engine_.forget(id_);
}

}  // namespace libdpm::comm
