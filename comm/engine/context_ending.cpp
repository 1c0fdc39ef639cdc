// A context's endings: peers that leave, jobs that end, and its own retirement.

#include "comm/engine/context.hpp"
#include "comm/engine/engine.hpp"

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
    receive.shipped(&*error);
  });
  unexpected_.for_each([this](Message& message) {
    if (!wants(message.envelope)) claim(message);
  });
}

void Context::release() {
  if (--holds_ == 0 && is_retiring_) reconsider();
}

void Context::retire() {
  if (std::exchange(is_retiring_, true)) return;
  for (const auto& [id, job] : jobs_) --job->users;
  reconsider();
}

void Context::hear_retirement(const Peer& sender, PacketKind kind) {
  retirement_.hear(sender.name, kind);
  reconsider();
}

void Context::completed(Operation&) {
  if (--flushes_left_ == 0) reconsider();
}

void Context::reconsider() {
  if (is_retiring_ && !is_closed()) engine().monitor().schedule(*this);
}

// A member enters the barrier only when all that it sent has arrived. So when the barrier is complete, no packet for
// this context is under way, and a receive that is still posted will never match.
void Context::run() {
  if (stage_ == Stage::in_use && holds_ == 0) {
    stage_ = Stage::flushing;
    is_untroubled_ = false;
    sweep();
    for (Peer* peer : talked_to_) {
      ++flushes_left_;
      flushes_.emplace_back().observer = this;
      engine().flush(*peer, PacketKind::flush, flushes_.back());
    }
  }
  if (stage_ == Stage::flushing && flushes_left_ == 0) {
    stage_ = Stage::in_barrier;
    retirement_.enter(membership_.everyone, engine().self());
  }
  if (stage_ == Stage::in_barrier) {
    for (const auto& [to, kind] : retirement_.advance())
      engine().notify(jobs_.at(to.job)->peer(to.rank), kind, 0, &route_);
    if (!retirement_.is_complete()) return;
    stage_ = Stage::draining;
    sweep();
  }
  if (stage_ == Stage::draining && work_ == 0) close();
}

void Context::close() {
  Chore::unlink();
  is_closed_.store(true, std::memory_order_release);
  engine().monitor().announce();
  engine().forget(id_);
}

}  // namespace libdpm::comm
