#include "comm/run/collective.hpp"

namespace libdpm::comm {

void Collective::start(const Scope& scope) {
  scope_ = scope;
  round_ = 0;
  error_.reset();
  state_.store(State::running, std::memory_order_relaxed);
  const Locked locked(engine().monitor());
  scope_.context->hold();
  advance();
}

void Collective::advance() {
  for (; round_ < schedule_.rounds(); ++round_) {
    start_round();
    if (unfinished_ > 0) return;
    if (!error_ && schedule_.needs_user_thread(round_)) return run();
    if (!error_) schedule_.finish_round(round_);
  }
  scope_.context->release();
  engine().monitor().announce();
  state_.store(State::complete, std::memory_order_release);
}

void Collective::start_round() {
  const std::span<const Transfer> transfers = schedule_.transfers(round_);
  if (transfers.size() > std::max(few_.size(), many_size_)) {
    many_ = std::make_unique<Operation[]>(many_size_ = transfers.size());
  }
  Operation* operation = transfers.size() > few_.size() ? many_.get() : few_.data();
  const bool is_spoilt = error_ != nullptr;
  // The extra one keeps the round open until all have started.
  unfinished_ = transfers.size() + 1;
  for (const Transfer& transfer : transfers) {
    if (!is_spoilt && send_at_once(transfer)) {
      --unfinished_;
      continue;
    }
    operation->observer = this;
    operation->buffer = transfer.buffer;
    if (transfer.direction == Transfer::Direction::receive) {
      scope_.context->receive(*operation, {scope_.lane, scope_.member(transfer), scope_.tag});
    } else {
      if (is_spoilt) operation->buffer = {};
      scope_.context->send(*operation, scope_.lane, scope_.member(transfer), scope_.tag,
                           is_spoilt ? PacketKind::spoilt_message : PacketKind::message);
    }
    ++operation;
  }
  --unfinished_;
}

bool Collective::send_at_once(const Transfer& transfer) {
  return transfer.direction == Transfer::Direction::send && Context::is_tiny(transfer.buffer) &&
         scope_.context->send_at_once(transfer.buffer, scope_.lane, scope_.member(transfer), scope_.tag);
}

void Collective::completed(Operation& operation) {
  if (!error_) error_ = std::move(operation.outcome.error);
  if (--unfinished_ == 0) engine().monitor().schedule(*this);
}

// The present round's transfers are over.
void Collective::run() {
  if (!error_ && schedule_.needs_user_thread(round_)) {
    engine().monitor().announce();
    return state_.store(State::needs_user, std::memory_order_release);
  }
  if (!error_) schedule_.finish_round(round_);
  ++round_;
  advance();
}

bool Collective::apply_user_operation() {
  while (state_.load(std::memory_order_acquire) == State::needs_user) {
    state_.store(State::running, std::memory_order_relaxed);
    try {
      schedule_.finish_round(round_);
    } catch (const Error& error) {
      error_ = std::make_unique<Error>(error);
    }
    const Locked locked(engine().monitor());
    ++round_;
    advance();
  }
  return state_.load(std::memory_order_acquire) == State::complete;
}

}  // namespace libdpm::comm
