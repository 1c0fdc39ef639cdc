#include "comm/engine/operation.hpp"

#include "comm/engine/engine.hpp"

namespace libdpm::comm {

void Operation::begin(Context* context, Role role, Peer* peer) {
  outcome = {};
  is_done_.store(false, std::memory_order_relaxed);
  is_rendezvous = needs_match_ = false;
  role_ = role;
  steps_left_ = 1;
  peer_ = peer;
  context_ = context;
  if (context != nullptr) context->add_work();
}

void Operation::fail(const Error& error) {
  if (!outcome.error) outcome.error = std::make_unique<Error>(error);
}

void Operation::step() {
  if (--steps_left_ > 0) return;
  if (context_ != nullptr) context_->finish_work();
  engine().monitor().announce();
  Observer* const told = observer;
  is_done_.store(true, std::memory_order_release);
  if (told != nullptr) told->completed(*this);
}

void Operation::shipped(const Error* error) {
  // A standard send may complete without ever being received, so a receiver that has finalized is no error.
  const bool is_harmless = role_ == Role::send && !needs_match_ && peer_->job.state == Job::State::finalized;
  if (error != nullptr && !is_harmless) fail(*error);
  step();
}

}  // namespace libdpm::comm
