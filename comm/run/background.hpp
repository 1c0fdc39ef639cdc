#pragma once

// Tasks that other processes wait for, and that must go on while the program computes.

#include <atomic>
#include <functional>
#include <list>

#include "comm/run/task.hpp"

namespace libdpm::comm {

/// Lets the background thread take turns with the program's threads in calling `step`, until that gives true.
class SharedPoll {
 public:
  SharedPoll(ProgressEngine& engine, std::function<bool()> step);
  SharedPoll(const SharedPoll&) = delete;
  ~SharedPoll();

  /// Whether it has finished. Does not wait for another thread that is in `step`.
  bool poll();
  /// For the background thread: wakes the program if this finishes it.
  void poll_and_announce();

 private:
  ProgressEngine& engine_;
  std::function<bool()> step_;
  std::atomic<bool> is_polled_{false};
  std::atomic<bool> is_finished_{false};
  std::list<SharedPoll*>::iterator entry_;
};

/// The same task, which the background thread polls too. After its first wait, it must not call the native MPI.
template <class Result>
Task<Result> in_background(ProgressEngine& engine, Task<Result> task) {
  SharedPoll shared(engine, [&task] { return task.poll(); });
  co_await until([&] { return shared.poll(); });
  co_return task.take();
}

/// For a thread that is about to return to the program with a task unfinished. It starts the background thread if any
/// task needs that. The thread ends with the last of them, so blocking calls never pay for it.
void leave_tasks_to_background();

}  // namespace libdpm::comm
