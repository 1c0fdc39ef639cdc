#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "comm/transport/progress_lock.hpp"
#include "comm/transport/shm_transport.hpp"
#include "comm/transport/socket_transport.hpp"
#include "rte/net/loop.hpp"
#include "rte/net/transport_choice.hpp"

namespace libdpm::comm {

/// The transports, and the helper thread that drives them whenever no thread of the program does. That thread also runs
/// the loop on which calls are made and answered. It never calls the native MPI.
///
/// An armed transport costs its next sender a system call, and this process a wake-up. So while the program polls, the
/// helper leaves them unarmed and only looks in once a millisecond, without the lock.
class Helper {
 public:
  explicit Helper(ProgressLock& progress_lock) : progress_lock_(progress_lock) {}

  rte::Loop& loop() { return loop_; }
  void start();
  /// Waits for the thread. Not with the lock.
  void stop();

  // These need the lock.

  SocketTransport& sockets() { return sockets_; }
  /// Starts it, unless it runs. Throws an Error if it cannot.
  Transport& transport(rte::TransportKind kind);
  /// Once the thread has stopped, and all endpoints are closed.
  void close_transports();

  /// One round of progress. Whether anything happened. Unless it is thorough, it spares itself a system call for links
  /// that have been quiet.
  bool progress(bool is_thorough) {
    bool worked = shm_ && shm_->poll();
    if (network_transport_) [[unlikely]]
      worked |= network_transport_->poll();
    worked |= is_thorough ? sockets_.poll() : sockets_.poll_if_busy();
    // What was to wake the helper may have been taken.
    if (worked && is_waiting_) [[unlikely]]
      wake();
    return worked;
  }

  // These do without it.

  /// A thread of the program's is polling, so the helper keeps away. It says so before it has the lock, or else a
  /// helper that is at work would never learn of it.
  void stand_back() { was_polled_.store(true, std::memory_order_relaxed); }
  /// A thread is about to stop polling and sleep.
  void take_over();

 private:
  void run();
  void wake();
  void tend();
  bool arm();

  ProgressLock& progress_lock_;
  rte::Loop loop_;
  SocketTransport sockets_;
  std::optional<ShmTransport> shm_;
  /// UCX or libfabric. A process's choice is never both.
  std::unique_ptr<Transport> network_transport_;

  std::thread thread_;
  rte::Timer next_look_{loop_};
  /// They exist only while the helper waits, as the loop would otherwise wake for each packet.
  std::optional<rte::Watch> socket_events_;
  std::optional<rte::Watch> network_events_;
  /// The one that the helper has armed.
  ShmTransport* armed_shm_ = nullptr;
  std::atomic<bool> was_polled_{false};
  /// All transports are armed, and only an event will bring the helper back to them.
  std::atomic<bool> is_waiting_{false};
  Seconds stall_pause_{};
};

}  // namespace libdpm::comm
