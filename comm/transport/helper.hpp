#pragma once

#include <atomic>
#include <list>
#include <thread>
#include <vector>

#include "comm/transport/monitor.hpp"
#include "comm/transport/worker.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::comm {

/// The helper thread. It runs the loop that all sockets live on, and drives the UCX workers whenever no thread of the
/// program does. It never calls the host.
///
/// An armed worker costs its next sender a system call. So while the program polls, the helper leaves the workers
/// unarmed and only looks in once a millisecond, without the lock.
class Helper {
 public:
  explicit Helper(Monitor& monitor) : monitor_(monitor) {}

  rte::Loop& loop() { return loop_; }
  void start();
  /// Waits for the thread. Not with the lock.
  void stop();

  // These are for the loop's thread, with the lock.
  void add(Worker& worker);
  void remove(Worker& worker);

  /// A thread of the program's is polling, so the helper keeps away. It says so before it has the lock, or else a
  /// helper that is at work would never learn of it.
  void stand_back() { was_polled_.store(true, std::memory_order_relaxed); }

  /// One round of progress, with the lock. Whether anything happened.
  bool progress() {
    bool worked = false;
    for (Watched& watched : workers_) worked |= watched.worker.progress();
    return worked;
  }

  /// UCX has been given work that raises no event. With the lock.
  void notice_work() {
    if (std::exchange(is_waiting_, false)) loop_.post([this] { tend(); });
  }

  /// A thread is about to stop polling and sleep. Not with the lock.
  void take_over();

  bool has_workers() const { return worker_count_.load(std::memory_order_relaxed) > 0; }

 private:
  struct Watched {
    Watched(rte::Loop& loop, Worker& served) : worker(served), events(loop, served.event_descriptor()) {}
    Worker& worker;
    rte::Watch events;
  };

  void tend();
  bool arm_all();

  Monitor& monitor_;
  rte::Loop loop_;
  rte::Timer next_look_{loop_};
  std::thread thread_;
  std::list<Watched> workers_;
  std::atomic<int> worker_count_{0};
  std::atomic<bool> was_polled_{false};
  /// All workers are armed, and only an event will bring the helper back to them.
  bool is_waiting_ = true;
  Seconds stall_pause_{};
};

}  // namespace libdpm::comm
