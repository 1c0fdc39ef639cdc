// A context's endings: peers that leave, jobs that end, and its own retirement.

#include "comm/engine/context.hpp"
#include "comm/engine/engine.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {

void Context::peer_left(const Peer& peer) {
  unexpected_.for_each([&](Message& message) {
    if (&message.sender() == &peer) message.spool();
  });
  if (jobs_.contains(peer.name.job)) sweep();
}

void Context::job_ended(const Job& job) {
  if (!jobs_.contains(job.id)) return;
  has_ended_jobs_ = true;
  is_untroubled_ = false;
  if (job.state == Job::State::failed && failed_job_ == nullptr) failed_job_ = &job;
  retirement_.job_ended(job.id);
  sweep();
  reconsider();
}

bool Context::is_abandoned() {
  bool has_live_sender = false;
  unexpected_.for_each([&](const Message& message) { has_live_sender |= message.sender().job.is_running(); });
  return jobs_.empty() && !has_live_sender && !retirement_.has_heard() && called_off_.empty();
}

// Fails the receives that nothing can match any more, and drops the messages that nothing will receive.
void Context::sweep() {
  posted_.for_each([this](Operation& receive) {
    std::optional<Error> error = hopeless(receive.envelope);
    if (!error && stage_ == Stage::draining) {
      error.emplace(Failure::comm, "every member has given the communicator up, and none had sent this message");
    }
    if (!error) return;
    posted_.remove(receive);
    receive.abandon(*error);
  });
  unexpected_.for_each([this](Message& message) {
    if (!wants(message.envelope)) claim(message);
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
  if (--holds_ == 0 && is_retiring_) reconsider();
}

void Context::retire() {
  if (std::exchange(is_retiring_, true)) return;
  for (const auto& [id, job] : jobs_) {
    if (--job->users == 0 && job->was_disconnected) job->until_disconnect.reset();
  }
  reconsider();
}

void Context::hear_retirement(const Peer& sender, Retirement::Step step, std::vector<JobId> absent) {
  retirement_.hear(sender.name, step, std::move(absent));
  reconsider();
}

void Context::completed(Operation&) {
  if (--flushes_left_ == 0) reconsider();
}

void Context::reconsider() {
  if (is_retiring_ && !(is_closed() && retirement_.is_over())) engine().monitor().schedule(*this);
}

// A member enters the barrier only when all that it sent has arrived. So when the barrier is complete, no packet for
// this context is under way, and a receive that is still posted will never match.
void Context::run() {
  if (stage_ == Stage::in_use && holds_ == 0) {
    stage_ = Stage::flushing;
    is_untroubled_ = false;
    sweep();
    for (const PeerRef& peer : talked_to_) {
      ++flushes_left_;
      flushes_.emplace_back().observer = this;
      engine().flush(*peer, PacketKind::flush, flushes_.back());
    }
  }
  if (stage_ == Stage::flushing && flushes_left_ == 0) {
    stage_ = Stage::in_barrier;
    retirement_.enter(membership_.everyone, engine().self());
  }
  for (const auto& [to, step, absent] : retirement_.advance()) {
    engine().notify(jobs_.at(to.job)->peer(to.rank), PacketKind::retirement, static_cast<int>(step), &route_,
                    absent.empty() ? Bytes() : rte::encode(absent));
  }
  if (stage_ == Stage::in_barrier && retirement_.is_complete()) {
    stage_ = Stage::draining;
    sweep();
  }
  if (stage_ == Stage::draining && work_ == 0) {
    stage_ = Stage::closed;
    is_closed_.store(true, std::memory_order_release);
    engine().monitor().announce();
  }
  if (stage_ == Stage::closed && retirement_.is_over()) forget();
}

// The program may hold the communicator for a while yet, but that is no reason to keep a link.
void Context::forget() {
  Chore::unlink();
  recent_ = nullptr;
  destinations_.clear();
  talked_to_.clear();
  watched_.clear();
  engine().forget(id_);
}

}  // namespace libdpm::comm
