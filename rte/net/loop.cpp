#include "rte/net/loop.hpp"

#include <utility>
// Boost 1.74's Asio uses std::exchange without including <utility>.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "rte/base/error.hpp"

namespace libdpm::rte {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

void run_once(Callback& slot) {
  if (const Callback callback = std::exchange(slot, nullptr)) callback();
}

}  // namespace

struct Loop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{context.get_executor()};
  // Asio opens its own descriptors with the first I/O object. This makes that happen where it can be reported.
  asio::steady_timer first_object{context};
};

Loop::Loop() try : state_(std::make_unique<State>()) {
} catch (const boost::system::system_error& problem) {
  fail(Failure::other, "cannot start an event loop: {}", system_message(problem.code().value()));
}

Loop::~Loop() = default;
void Loop::run() { state_->context.run(); }
void Loop::stop() { state_->context.stop(); }
void Loop::post(Callback work) { asio::post(state_->context, std::move(work)); }

struct Timer::State {
  explicit State(asio::io_context& context) : timer(context) {}

  asio::steady_timer timer;
  Callback expired;
  // Asio cannot take back a wait that has expired but not yet called back.
  std::uint64_t generation = 0;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(loop.state_->context)) {}
Timer::~Timer() { cancel(); }

void Timer::start(Seconds delay, Callback expired) {
  state_->expired = std::move(expired);
  state_->timer.expires_at(deadline_after(delay));
  state_->timer.async_wait([state = state_, generation = ++state_->generation](error_code) {
    if (generation == state->generation) run_once(state->expired);
  });
}

void Timer::cancel() {
  ++state_->generation;
  state_->timer.cancel();
  state_->expired = nullptr;
}

struct Watch::State : std::enable_shared_from_this<State> {
  explicit State(asio::io_context& context) : descriptor(context) {}

  void wait(asio::posix::descriptor_base::wait_type event, Callback& slot, Callback ready) {
    if (std::exchange(slot, std::move(ready))) return;
    descriptor.async_wait(event, [alive = shared_from_this(), &slot](error_code) { run_once(slot); });
  }

  asio::posix::stream_descriptor descriptor;
  Callback readable;
  Callback writable;
};

Watch::Watch(Loop& loop, int descriptor) : state_(std::make_shared<State>(loop.state_->context)) {
  error_code problem;
  state_->descriptor.assign(descriptor, problem);
  if (problem) fail(Failure::other, "cannot watch a descriptor: {}", system_message(problem.value()));
}

Watch::~Watch() {
  state_->descriptor.release();
  state_->readable = nullptr;
  state_->writable = nullptr;
}

void Watch::when_readable(Callback ready) {
  state_->wait(asio::posix::descriptor_base::wait_read, state_->readable, std::move(ready));
}

void Watch::when_writable(Callback ready) {
  state_->wait(asio::posix::descriptor_base::wait_write, state_->writable, std::move(ready));
}

struct Signals::State : std::enable_shared_from_this<State> {
  explicit State(asio::io_context& context) : signals(context) {}

  void wait() {
    signals.async_wait([this, alive = shared_from_this()](error_code problem, int number) {
      if (problem || !caught) return;
      wait();
      const auto callback = caught;
      callback(number);
    });
  }

  asio::signal_set signals;
  std::function<void(int)> caught;
};

Signals::Signals(Loop& loop, std::initializer_list<int> numbers, std::function<void(int)> caught)
    : state_(std::make_shared<State>(loop.state_->context)) {
  for (const int number : numbers) state_->signals.add(number);
  state_->caught = std::move(caught);
  state_->wait();
}

Signals::~Signals() {
  error_code ignored;
  state_->signals.cancel(ignored);
  state_->signals.clear(ignored);
  state_->caught = nullptr;
}

}  // namespace libdpm::rte
