#include "comm/connection/helper.hpp"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "comm/transport/ofi_transport.hpp"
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
  if (!network_transport_) {
    const auto has_work = [this] { wake(); };
    network_transport_ = kind == rte::TransportKind::ofi
                             ? start_ofi_transport(has_work)
                             : start_ucx_transport(has_work, [this] { return sockets_.poll(); });
  }
  return *network_transport_;
}

void Helper::close_transports() {
  network_events_.reset();
  network_transport_.reset();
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
  network_events_.reset();
  if (ShmTransport* const shm = std::exchange(armed_shm_, nullptr)) shm->disarm();
  if (was_polled_.exchange(false, std::memory_order_relaxed)) {
    socket_events_.reset();
    sockets_.notice_events();
    return next_look_.start(look_interval, [this] { tend(); });
  }
  const Locked locked(progress_lock_);
  const bool worked = progress(true);
  progress_lock_.run_deferred_calls();
  if (!worked && arm()) {
    stall_pause_ = {};
    is_waiting_ = true;
    const auto longest = network_transport_ ? network_transport_->longest_sleep() : std::nullopt;
    return longest ? next_look_.start(*longest, [this] { tend(); }) : next_look_.cancel();
  }
  // A transport that has no work and still cannot be armed is waiting for something that raises no event.
  stall_pause_ = worked ? Seconds() : std::clamp(2 * stall_pause_, shortest_stall_pause, look_interval);
  next_look_.start(stall_pause_, [this] { tend(); });
}

bool Helper::arm() {
  if (shm_) armed_shm_ = &*shm_;
  if ((shm_ && !shm_->arm()) || (network_transport_ && !network_transport_->arm())) return false;
  const auto await = [this](std::optional<rte::Watch>& events, int descriptor) {
    if (!events) events.emplace(loop_, descriptor);
    events->when_readable([this] { tend(); });
  };
  try {
    await(socket_events_, sockets_.event_descriptor());
    const int descriptor = network_transport_ ? network_transport_->event_descriptor() : -1;
    if (descriptor >= 0) await(network_events_, descriptor);
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace libdpm::comm
