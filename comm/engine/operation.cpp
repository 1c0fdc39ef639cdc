#include "comm/engine/operation.hpp"

#include "comm/engine/irrevocable_tag.hpp"
#include "comm/engine/progress_engine.hpp"

namespace libdpm::comm {

void Operation::begin(Context* context, Role role, Peer* peer) {
  outcome = {};
  is_done_.store(false, std::memory_order_relaxed);
  is_rendezvous = was_withdrawn = false;
  role_ = role;
  peer_ = peer;
  context_ = context;
  if (context != nullptr) context->add_work();
}

void Operation::fail(const Error& error) {
  if (!outcome.error) outcome.error = std::make_unique<Error>(error);
}

void Operation::complete() {
  if (context_ != nullptr) context_->finish_work();
  (context_ != nullptr ? context_->engine() : ProgressEngine::of(*peer_)).progress_lock().announce();
  Observer* const told = observer;
  is_done_.store(true, std::memory_order_release);
  if (told != nullptr) told->completed(*this);
}

void Operation::abandon(const Error& error) {
  // A standard send may complete without ever being received, so a receiver that has finalized is no error.
  const bool is_harmless = role_ == Role::send && header.kind != PacketKind::synchronous_message &&
                           peer_->job.state_of(peer_->name.rank) == Job::State::finalized &&
                           error.failure() != Failure::revoked;
  if (!is_harmless) fail(error);
  complete();
}

void Operation::transferred(const Error* error) {
  outcome.cancelled = was_withdrawn;
  // The receiver may have answered only to be rid of the message.
  if (role_ == Role::send && context_ != nullptr && context_->is_revoked() && !is_irrevocable(header.tag)) [[unlikely]]
    fail(Context::revoked_error());
  if (error == nullptr) return complete();
  // There was no link. The peer's part in a collective waits for this message, and gets word once there is one.
  if (role_ == Role::send && peer_->is_running() && header.traffic_class != TrafficClass::user) {
    header.kind = PacketKind::flagged_message;
    peer_->connection.notify(header);
  }
  abandon(*error);
}

}  // namespace libdpm::comm
