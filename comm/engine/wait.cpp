#include "comm/engine/wait.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <thread>

#include "comm/engine/yielding.hpp"
#include "comm/native/native_activity.hpp"
#include "comm/native/world.hpp"

namespace libdpm::comm {
namespace {

using namespace std::chrono_literals;

// Some 5 us: enough for a peer on another core to answer.
constexpr int full_spin_budget = 128;
// Waking takes about 100 us, so after this long a sleep adds a few percent at most.
constexpr auto data_patience = 4ms;
constexpr auto process_patience = 100us;
// The native requests move only when it is called. Calling it this often takes about 1% of a core.
constexpr Clock::duration longest_sleep = 2ms;
// Without any, it may still have a short message to get rid of or to make room for. A thousand idle workers on one host
// can afford this.
constexpr Clock::duration longest_idle_sleep = 250ms;
// A wait for processes may have a deadline, and overshoots that by this much at most.
constexpr Clock::duration longest_timed_sleep = 50ms;
constexpr Clock::duration shortest_sleep = 50us;
// A link that has been quiet is looked at this often. Ranks that share a core get through several waits in that time.
constexpr Clock::duration thorough_poll_interval = 50us;

std::atomic<void (*)()> idle_work{nullptr};

[[gnu::tls_model("initial-exec")]] thread_local constinit YieldPolicy yield_policy;

/// Linux counts a yield that runs another thread as an involuntary switch.
long count_switches() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

/// Whether others are taking turns on this core.
bool yield_if_it_pays(Clock::time_point now) {
  if (!yield_policy.allows(now)) return false;
  std::this_thread::yield();
  return yield_policy.record(now, Clock::now(), count_switches);
}

void nudge_native_mpi() {
  if (!is_world_open()) return;
  make_native_progress();
  if (const auto work = idle_work.load(std::memory_order_relaxed)) work();
}

Clock::duration longest_nap(Expecting expecting) {
  if (has_native_background_work || idle_work != nullptr) return longest_sleep;
  if (expecting == Expecting::message) return longest_idle_sleep;
  // The ranks of a larger job meet through requests of libdpm's own in the native MPI.
  const bool is_alone = is_world_open() && world().natives.count == 1;
  return expecting == Expecting::processes && is_alone ? longest_timed_sleep : longest_sleep;
}

}  // namespace

thread_local constinit int Waiter::spin_budget = full_spin_budget;

void set_idle_work(void (*work)()) { idle_work = work; }

void make_progress(ProgressEngine* engine) {
  [[gnu::tls_model("initial-exec")]] static thread_local constinit unsigned idle_calls = 0;
  const bool is_slow_turn = (idle_calls + 1) % 16 == 0;
  if (engine != nullptr && engine->poll(is_slow_turn)) return;
  ++idle_calls;
  if (!is_slow_turn) return;
  nudge_native_mpi();
  yield_if_it_pays(Clock::now());
}

void Waiter::pause_slowly() {
  const Clock::time_point now = Clock::now();
  if (idle_since_ == Clock::time_point{}) {
    idle_since_ = now;
    next_thorough_poll_ = now + thorough_poll_interval;
  }
  const Clock::duration idle = now - idle_since_;
  const bool polling_helps = engine_ != nullptr && (expecting_ == Expecting::data || expecting_ == Expecting::message);

  if (!asleep_ && idle < (polling_helps && yield_policy.allows(now) ? data_patience : process_patience)) {
    // Among many ranks on a core, every turn comes that late, and the look would cost more than the turn.
    const bool is_thorough = now >= next_thorough_poll_ && idle_polls_ % 4 == 3;
    if (is_thorough) next_thorough_poll_ = now + thorough_poll_interval;
    if (engine_ != nullptr && engine_->poll(is_thorough)) return restart();
    return yield(now);
  }
  nudge_native_mpi();
  const Clock::duration nap = std::clamp(idle / 8, shortest_sleep, longest_nap(expecting_));
  if (engine_ == nullptr) return std::this_thread::sleep_for(nap);
  if (!asleep_) {
    try {
      asleep_.emplace(engine_->progress_lock());
      engine_->network().helper().take_over();
    } catch (const std::bad_alloc&) {
      // The caller's operation is under way, so the wait cannot fail. The helper takes over by itself, a little later.
      std::this_thread::sleep_for(shortest_sleep);
    }
    return;
  }
  // News may be for another thread. If so, this one goes back to sleep at once.
  asleep_->sleeper.sleep(expecting_ == Expecting::only_news ? 1h : nap);
}

void Waiter::yield(Clock::time_point now) {
  spin_budget = yield_if_it_pays(now) ? 0 : full_spin_budget;
  idle_polls_ = std::max(idle_polls_, full_spin_budget);
  if (++idle_polls_ % 8 == 0) nudge_native_mpi();
}

void Waiter::restart() {
  idle_polls_ = 0;
  idle_since_ = {};
}

}  // namespace libdpm::comm
