#pragma once

#include <array>
#include <atomic>
#include <concepts>

#include "comm/coll/schedule.hpp"
#include "comm/engine/wait.hpp"

namespace libdpm::comm {

/// Where a schedule's messages go: their traffic class and tag, and the member that each of its ranks stands for.
struct Scope {
  Context* context = nullptr;
  TrafficClass traffic_class = TrafficClass::collective;
  int tag = 0;
  int local_first = 0;
  int remote_first = 0;
  /// For a collective among some of the local ranks: those ranks. It outlives the collective.
  std::span<const int> subgroup;

  ProgressEngine& engine() const { return context->engine(); }
  int member(const Transfer& transfer) const {
    return (transfer.local ? local_first : remote_first) + (subgroup.empty() ? transfer.rank : subgroup[transfer.rank]);
  }
};

/// Runs a schedule. Whichever thread makes progress takes it from round to round, the helper included, except that
/// a user's operation waits for a call of is_complete().
///
/// A rank whose transfer fails still goes through every round, sending messages with the error flag, so that nobody
/// waits for it and nobody takes its data for good. It cannot know the rounds of a continuation, and calls
/// Context::fail_collective() instead.
///
/// It stays where it is from start() until it is complete. No method may be called with the lock, unless it
/// says so.
class Collective final : private Operation::Observer, private DeferredCall {
 public:
  explicit Collective(Schedule&& schedule) : schedule_(std::move(schedule)) { make_operations(); }
  /// Has the schedule built in its place: moving one costs more than sending a message.
  explicit Collective(std::invocable auto&& plan) : schedule_(plan()) { make_operations(); }

  const Schedule& schedule() const { return schedule_; }

  /// Again too, once it is complete. If it throws for want of memory, nothing has started.
  void start(const Scope& scope);

  // These three need the lock, and are for a schedule without buffered sends, a continuation or an operation of the
  // user's.

  /// Schedules `then` once it is complete. With an `error`, its messages have the error flag from its first round on.
  void start(const Scope& scope, DeferredCall& then, std::unique_ptr<Error> error);
  /// Cancels its transfers, and leaves out the rounds that remain. Nothing tells the other ranks.
  void abandon(const Error& cause);
  /// The first failure of a complete run, or null.
  const Error* error() const { return error_.get(); }

  /// Only on a thread of the user's, and on one at a time.
  bool is_complete() {
    const State state = state_.load(std::memory_order_acquire);
    if (state == State::needs_user) [[unlikely]]
      return apply_user_operation();
    return state == State::complete;
  }

  /// Throws the first failure of a complete run.
  void check() const {
    if (error_) throw Error(*error_);
  }

  /// The blocking form.
  void perform(const Scope& scope, Expecting expecting = Expecting::message);

 private:
  enum class State { running, needs_user, complete };

  void completed(Operation& operation) override;
  void run() override;
  ProgressLock& progress_lock() const { return scope_.engine().progress_lock(); }
  void make_operations();
  void begin(const Scope& scope);
  void advance();
  bool begin_continuation();
  void start_round();
  bool send_at_once(const Transfer& transfer);
  bool apply_user_operation();

  Schedule schedule_;
  std::unique_ptr<Schedule> continuation_;
  /// One of those two.
  Schedule* running_ = &schedule_;
  Scope scope_;
  std::size_t round_ = 0;
  int unfinished_ = 0;
  std::atomic<State> state_{State::complete};
  std::unique_ptr<Error> error_;
  DeferredCall* then_ = nullptr;
  std::array<Operation, 2> few_;
  std::unique_ptr<Operation[]> many_;
  std::size_t many_size_ = 0;
};

inline void perform(Schedule schedule, const Scope& scope, Expecting expecting = Expecting::data) {
  Collective(std::move(schedule)).perform(scope, expecting);
}

}  // namespace libdpm::comm
