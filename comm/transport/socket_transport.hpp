#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "comm/transport/transport.hpp"
#include "rte/base/clock.hpp"

namespace libdpm::comm {

/// A process's links: Unix sockets on its own host, and TCP to others. Whichever thread makes progress reads and writes
/// them itself, so a packet never waits for another thread.
class SocketTransport {
 public:
  /// Throws an Error if it cannot start.
  SocketTransport();

  /// Takes a connected socket. Throws an Error if it cannot.
  LinkPtr open(rte::Descriptor socket);

  /// Whether anything happened. It costs a system call.
  bool poll();

  /// The same, but only while links are carrying packets, so that traffic in shared memory does not pay for it.
  bool poll_if_busy() { return busy_polls_.load(std::memory_order_relaxed) > 0 && poll(); }
  /// Has the next of those look, if there is something to find. It needs no lock.
  void notice_events();

  /// It is readable while there is work for poll().
  int event_descriptor() const { return poll_set_.get(); }

  /// Closes each TCP link whose other host has not been heard for that long. That host's kernel answers keep-alive
  /// probes, so a busy or stopped process is not taken for dead. Whether any TCP link is left.
  bool close_silent_links(Seconds silence);

 private:
  class SocketLink;

  void stay_busy();

  rte::Descriptor poll_set_;
  /// By descriptor.
  std::vector<std::shared_ptr<SocketLink>> links_;
  /// What one read takes, for whichever link is being read.
  std::unique_ptr<std::byte[]> chunk_;
  std::atomic<int> busy_polls_{0};
};

}  // namespace libdpm::comm
