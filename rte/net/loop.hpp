#pragma once

// The event loop: Boost.Asio, behind a header that is quick to compile.
//
// Everything made on a Loop belongs to the thread that runs it; only post() and stop() are for other threads.
// No callback runs after its object is destroyed, and a callback may destroy its own object.

#include <functional>
#include <initializer_list>
#include <memory>

#include "rte/base/clock.hpp"

namespace libdpm::rte {

using Callback = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  /// Runs callbacks until stop().
  void run();
  void stop();
  void post(Callback work);

 private:
  friend class Timer;
  friend class Watch;
  friend class Signals;
  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);
  Timer(const Timer&) = delete;
  ~Timer();

  /// Replaces the pending callback, if there is one.
  void start(Seconds delay, Callback expired);
  void cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Waits on a descriptor, which must outlive it and is made nonblocking. Each request calls back once.
class Watch {
 public:
  Watch(Loop& loop, int descriptor);
  Watch(const Watch&) = delete;
  ~Watch();

  /// Each replaces the pending callback of its kind, if there is one.
  void when_readable(Callback ready);
  void when_writable(Callback ready);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Catches signals for as long as it lives. For programs of our own, never for the library.
class Signals {
 public:
  Signals(Loop& loop, std::initializer_list<int> numbers, std::function<void(int)> caught);
  Signals(const Signals&) = delete;
  ~Signals();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace libdpm::rte
