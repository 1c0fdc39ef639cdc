#include "comm/run/background.hpp"

#include <pthread.h>

#include <csignal>
#include <mutex>
#include <thread>

namespace libdpm::comm {
namespace {

/// To be woken by news instead would cost every message of the program's a system call.
constexpr std::chrono::milliseconds poll_interval(10);

/// Never destroyed: the thread may be at work when the program exits.
struct Background {
  std::mutex mutex;
  std::list<SharedPoll*> polls;
  /// Those of them that have not finished.
  std::atomic<int> unfinished{0};
  std::atomic<bool> has_thread{false};
};

Background& background() {
  static auto* const instance = new Background;
  return *instance;
}

void poll_until_all_finish() {
  pthread_setname_np(pthread_self(), "libdpm-tasks");
  for (;;) {
    std::this_thread::sleep_for(poll_interval);
    const std::lock_guard lock(background().mutex);
    for (SharedPoll* shared : background().polls) shared->poll_and_announce();
    if (background().unfinished > 0) continue;
    background().has_thread = false;
    return;
  }
}

}  // namespace

SharedPoll::SharedPoll(ProgressEngine& engine, std::function<bool()> step) : engine_(engine), step_(std::move(step)) {
  const std::lock_guard lock(background().mutex);
  entry_ = background().polls.insert(background().polls.end(), this);
  ++background().unfinished;
}

SharedPoll::~SharedPoll() {
  const std::lock_guard lock(background().mutex);
  background().polls.erase(entry_);
  if (!is_finished_) --background().unfinished;
}

bool SharedPoll::poll() {
  if (!is_finished_ && !is_polled_.exchange(true)) {
    if (!is_finished_ && step_()) {
      --background().unfinished;
      is_finished_ = true;
    }
    is_polled_ = false;
  }
  return is_finished_;
}

void SharedPoll::poll_and_announce() {
  if (is_finished_ || !poll()) return;
  const Locked locked(engine_.progress_lock());
  engine_.progress_lock().announce();
}

void leave_tasks_to_background() {
  if (background().unfinished == 0 || background().has_thread.exchange(true)) return;
  // The program's signals are for the program's threads.
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  try {
    std::thread(poll_until_all_finish).detach();
  } catch (const std::exception&) {
    // The tasks still go on whenever the program tests or waits, and that also tries again.
    background().has_thread = false;
  }
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
}

}  // namespace libdpm::comm
