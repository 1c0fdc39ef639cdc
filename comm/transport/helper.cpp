#include "comm/transport/helper.hpp"

#include <pthread.h>

#include <csignal>

#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

constexpr Seconds look_interval(1e-3);
constexpr Seconds shortest_stall_pause(2e-6);

}  // namespace

void Helper::start() {
  // The program's signals are for the program's threads.
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  int problem = 0;
  try {
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "libdpm");
      loop_.run();
    });
  } catch (const std::system_error& error) {
    problem = error.code().value();
  }
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (problem != 0) {
    fail(Failure::other, "cannot start a thread: {} (out of processes; see ulimit -u)", system_message(problem));
  }
}

void Helper::stop() {
  loop_.stop();
  thread_.join();
}

void Helper::add(Worker& worker) {
  workers_.emplace_back(loop_, worker);
  ++worker_count_;
  notice_work();
}

void Helper::remove(Worker& worker) {
  worker_count_ -= workers_.remove_if([&](const Watched& watched) { return &watched.worker == &worker; });
  notice_work();
}

void Helper::take_over() {
  was_polled_ = false;
  if (has_workers()) loop_.post([this] { tend(); });
}

void Helper::tend() {
  if (was_polled_.exchange(false, std::memory_order_relaxed)) {
    return next_look_.start(look_interval, [this] { tend(); });
  }
  const Locked locked(monitor_);
  is_waiting_ = false;
  if (progress()) {
    stall_pause_ = {};
  } else if (arm_all()) {
    stall_pause_ = {};
    is_waiting_ = true;
    return next_look_.cancel();
  } else {
    // A send is waiting for room in a peer's queue, and no event tells when there is some.
    stall_pause_ = std::clamp(2 * stall_pause_, shortest_stall_pause, look_interval);
  }
  next_look_.start(stall_pause_, [this] { tend(); });
}

bool Helper::arm_all() {
  for (Watched& watched : workers_) {
    if (!watched.worker.arm()) return false;
    watched.events.when_readable([this] { tend(); });
  }
  return true;
}

}  // namespace libdpm::comm
