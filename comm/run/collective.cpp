#include "comm/run/collective.hpp"

#include "comm/run/problem.hpp"

namespace libdpm::comm {
namespace {

/// A schedule's buffered sends on their way. Once started, it owns itself. A receiver reports a failure, so this need
/// not.
class Outbox final : private Operation::Observer, private DeferredCall {
 public:
  Outbox(ProgressLock& progress_lock, const BufferedSends& sends)
      : progress_lock_(progress_lock),
        copy_(std::make_unique_for_overwrite<std::byte[]>(sends.data.size())),
        operations_(sends.parts.size()) {
    sends.data.pack(0, {copy_.get(), sends.data.size()});
  }

  /// With the lock.
  void start(const BufferedSends& sends, const Scope& scope) {
    unfinished_ = operations_.size();
    auto operation = operations_.begin();
    for (const auto& [rank, offset, size] : sends.parts) {
      operation->observer = this;
      operation->buffer = Buffer(copy_.get() + offset, size);
      scope.context->send(*operation++, scope.traffic_class, scope.member({.rank = rank}), scope.tag,
                          PacketKind::message);
    }
  }

 private:
  void completed(Operation&) override {
    if (--unfinished_ == 0) progress_lock_.schedule(*this);
  }
  void run() override { delete this; }

  ProgressLock& progress_lock_;
  std::unique_ptr<std::byte[]> copy_;
  std::vector<Operation> operations_;
  std::size_t unfinished_ = 0;
};

}  // namespace

// Now, since a later round may start on the helper, where no call is there to fail.
void Collective::make_operations() {
  std::size_t most = 0;
  for (std::size_t round = 0; round < running_->rounds(); ++round)
    most = std::max(most, running_->transfers(round).size());
  if (most <= std::max(few_.size(), many_size_)) return;
  many_ = std::make_unique<Operation[]>(most);
  many_size_ = most;
}

void Collective::start(const Scope& scope) {
  const BufferedSends& buffered = schedule_.buffered_sends();
  std::unique_ptr<Outbox> outbox;
  if (!buffered.parts.empty()) [[unlikely]]
    outbox = std::make_unique<Outbox>(scope.engine().progress_lock(), buffered);
  error_.reset();
  const Locked locked(scope.engine().progress_lock());
  if (outbox) outbox.release()->start(buffered, scope);
  begin(scope);
}

void Collective::start(const Scope& scope, DeferredCall& then, std::unique_ptr<Error> error) {
  then_ = &then;
  error_ = std::move(error);
  begin(scope);
}

void Collective::perform(const Scope& scope, Expecting expecting) {
  start(scope);
  wait_until(
      scope.engine(), [this] { return is_complete(); }, expecting);
  check();
}

void Collective::begin(const Scope& scope) {
  scope_ = scope;
  running_ = &schedule_;
  round_ = 0;
  state_.store(State::running, std::memory_order_relaxed);
  scope_.context->hold();
  // It may have no transfer that would fail.
  if (scope_.context->is_revoked() && !error_) [[unlikely]]
    error_ = std::make_unique<Error>(Context::revoked_error());
  advance();
}

void Collective::abandon(const Error& cause) {
  if (state_.load(std::memory_order_relaxed) == State::complete) return;
  if (!error_) error_ = std::make_unique<Error>(cause);
  round_ = running_->rounds() - 1;
  for (const std::span<Operation> operations : {std::span<Operation>(few_), std::span(many_.get(), many_size_)}) {
    for (Operation& operation : operations) {
      if (!operation.is_done()) scope_.context->cancel(operation);
    }
  }
}

void Collective::advance() {
  for (; round_ < running_->rounds(); ++round_) {
    start_round();
    if (unfinished_ > 0) return;
    if (!error_ && running_->needs_user_thread(round_)) return run();
    if (!error_) running_->finish_round(round_);
  }
  if (running_->continuation() != nullptr && begin_continuation()) [[unlikely]]
    return advance();
  scope_.context->release();
  progress_lock().announce();
  if (then_ != nullptr) progress_lock().schedule(*then_);
  state_.store(State::complete, std::memory_order_release);
}

[[gnu::noinline]] bool Collective::begin_continuation() {
  const Problem problem = error_ ? *error_ : problem_of([this] {
    continuation_ = std::make_unique<Schedule>(schedule_.continuation()->plan());
    running_ = continuation_.get();
    round_ = 0;
    make_operations();
  });
  if (!problem) return true;
  error_ = std::make_unique<Error>(*problem);
  scope_.context->fail_collective(scope_.tag, *problem);
  return false;
}

void Collective::start_round() {
  const std::span<const Transfer> transfers = running_->transfers(round_);
  Operation* operation = transfers.size() > few_.size() ? many_.get() : few_.data();
  const bool has_error_flag = error_ != nullptr;
  // The extra one keeps the round open until all have started.
  unfinished_ = transfers.size() + 1;
  for (const Transfer& transfer : transfers) {
    if (!has_error_flag && send_at_once(transfer)) {
      --unfinished_;
      continue;
    }
    operation->observer = this;
    operation->buffer = transfer.buffer;
    if (transfer.direction == Transfer::Direction::receive) {
      scope_.context->receive(*operation, {scope_.traffic_class, scope_.member(transfer), scope_.tag});
    } else {
      if (has_error_flag) operation->buffer = {};
      scope_.context->send(*operation, scope_.traffic_class, scope_.member(transfer), scope_.tag,
                           has_error_flag ? PacketKind::flagged_message : PacketKind::message);
    }
    ++operation;
  }
  if (!error_) running_->while_waiting(round_);
  --unfinished_;
}

bool Collective::send_at_once(const Transfer& transfer) {
  return transfer.direction == Transfer::Direction::send && Context::is_tiny(transfer.buffer) &&
         scope_.context->send_at_once(transfer.buffer, scope_.traffic_class, scope_.member(transfer), scope_.tag);
}

void Collective::completed(Operation& operation) {
  if (!error_) error_ = std::move(operation.outcome.error);
  if (--unfinished_ == 0) progress_lock().schedule(*this);
}

// The present round's transfers are over.
void Collective::run() {
  if (!error_ && running_->needs_user_thread(round_)) {
    progress_lock().announce();
    return state_.store(State::needs_user, std::memory_order_release);
  }
  if (!error_) running_->finish_round(round_);
  ++round_;
  advance();
}

bool Collective::apply_user_operation() {
  while (state_.load(std::memory_order_acquire) == State::needs_user) {
    state_.store(State::running, std::memory_order_relaxed);
    if (const Problem problem = problem_of([this] { running_->finish_round(round_); })) {
      error_ = std::make_unique<Error>(*problem);
    }
    const Locked locked(progress_lock());
    ++round_;
    advance();
  }
  return state_.load(std::memory_order_acquire) == State::complete;
}

}  // namespace libdpm::comm
