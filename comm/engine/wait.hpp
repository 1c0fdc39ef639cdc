#pragma once

#include <optional>

#include "comm/engine/progress_engine.hpp"

namespace libdpm::comm {

/// What a wait expects, which sets how long it keeps the processor before it sleeps.
enum class Expecting {
  /// A peer's message, which usually comes in microseconds.
  data,
  /// The same, when nothing but a peer's packet or its end can finish the wait. It may then sleep for long.
  message,
  /// Another process to start, call or finish. That takes long, and may need this core.
  processes,
  /// The same, when the native MPI has no requests and no deadline is set, so that only news need wake it.
  only_news,
};

/// The pauses of one wait: it spins, then yields, then sleeps, and all along keeps the native requests moving.
/// The engine is null in a process that has not started one.
class Waiter {
 public:
  Waiter(ProgressEngine* engine, Expecting expecting) : engine_(engine), expecting_(expecting) {}

  /// Makes progress, or lets time pass. The caller checks its condition after each call, and does not hold the lock.
  void pause() {
    if (idle_polls_ >= spin_budget) return pause_slowly();
    if (engine_ != nullptr && engine_->poll()) return;
    ++idle_polls_;
    relax();
  }

 private:
  void pause_slowly();
  void yield(Clock::time_point now);
  void restart();

  /// Polls before the first yield: none while yields show that others are waiting for this core.
  [[gnu::tls_model("initial-exec")]] static thread_local constinit int spin_budget;

  ProgressEngine* engine_;
  Expecting expecting_;
  int idle_polls_ = 0;
  Clock::time_point idle_since_{};
  Clock::time_point next_thorough_poll_{};
  struct Asleep {
    explicit Asleep(ProgressLock& progress_lock) : sleeper(progress_lock) {}
    ProgressLock::Sleeper sleeper;
    rte::Waiting shown;
  };
  std::optional<Asleep> asleep_;
};

void wait_until(ProgressEngine* engine, auto&& condition, Expecting expecting = Expecting::data) {
  if (condition()) return;
  Waiter waiter(engine, expecting);
  do {
    waiter.pause();
  } while (!condition());
}

void wait_until(ProgressEngine& engine, auto&& condition, Expecting expecting = Expecting::data) {
  wait_until(&engine, condition, expecting);
}

/// What a test or probe does before it looks. A program may do nothing but test, so now and then this also yields
/// and lets the native MPI work.
void make_progress(ProgressEngine* engine);

/// Work that only a thread of the program's can do. Every wait that gets slow does some, as it does for the native MPI.
void set_idle_work(void (*work)());

}  // namespace libdpm::comm
