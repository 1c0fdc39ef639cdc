#include "comm/connection/helper.hpp"

#include <pthread.h>

#include <csignal>

#include "comm/transport/ucx_transport.hpp"
#include "rte/base/log.hpp"
#include "rte/base/memory.hpp"
#include "rte/base/memory_reserve.hpp"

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
    thread_ = std::thread([this] { run(); });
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

void Helper::run() {
  pthread_setname_np(pthread_self(), "libdpm");
  rte::claim_memory_reserve();
  loop_.post([this] { tend(); });
  try {
    loop_.run();
  } catch (const std::bad_alloc&) {
    // Payloads are refused long before this. What failed was the bookkeeping, with the memory reserve used up too.
    rte::report(out_of_memory().what());
    std::abort();
  }
}

Transport& Helper::transport(rte::TransportKind kind) {
  wake();
  if (kind == rte::TransportKind::shm) return shm_ ? *shm_ : shm_.emplace();
  if (!ucx_) ucx_ = start_ucx_transport([this] { wake(); }, [this] { return sockets_.poll(); });
  return *ucx_;
}

void Helper::close_transports() {
  ucx_events_.reset();
  ucx_.reset();
  shm_.reset();
}

[[gnu::noinline]] void Helper::wake() {
  if (is_waiting_ && is_waiting_.exchange(false)) loop_.post([this] { tend(); });
}

void Helper::take_over() {
  was_polled_ = false;
  if (!is_waiting_) loop_.post([this] { tend(); });
}

void Helper::tend() {
  is_waiting_ = false;
  if (ShmTransport* const shm = std::exchange(armed_shm_, nullptr)) shm->disarm();
  if (was_polled_.exchange(false, std::memory_order_relaxed)) {
    socket_events_.reset();
    ucx_events_.reset();
    sockets_.notice_events();
    return next_look_.start(look_interval, [this] { tend(); });
  }
  const Locked locked(monitor_);
  const bool worked = progress(true);
  monitor_.run_chores();
  if (!worked && arm()) {
    stall_pause_ = {};
    is_waiting_ = true;
    return next_look_.cancel();
  }
  // A transport that has no work and still cannot be armed is waiting for something that raises no event.
  stall_pause_ = worked ? Seconds() : std::clamp(2 * stall_pause_, shortest_stall_pause, look_interval);
  next_look_.start(stall_pause_, [this] { tend(); });
}

bool Helper::arm() {
  if (shm_) armed_shm_ = &*shm_;
  if ((shm_ && !shm_->arm()) || (ucx_ && !ucx_->arm())) return false;
  const auto await = [this](std::optional<rte::Watch>& events, int descriptor) {
    if (!events) events.emplace(loop_, descriptor);
    events->when_readable([this] { tend(); });
  };
  try {
    await(socket_events_, sockets_.event_descriptor());
    if (ucx_) await(ucx_events_, ucx_->event_descriptor());
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace libdpm::comm
