#pragma once

// Ways around UCX's faults, each of which aborts the process. All were seen with UCX 1.13.1, and are applied to every
// version. One can go once the least version passes `./dev soak` without it, whose kills strike at every step.

#include <functional>
#include <utility>

#include "rte/base/error.hpp"
#include "rte/net/socket.hpp"
#include "rte/net/transport_choice.hpp"

namespace libdpm::rte::ucx_workarounds {

/// The TCP transport fails an assertion if a peer dies in a zero-copy send, or in a blocking connect.
inline constexpr std::pair<const char*, const char*> tcp_settings[]{{"ZCOPY_THRESH", "inf"}, {"CONN_NB", "y"}};

/// Without an RDMA card, UCX serves a peer's read in software, and aborts if that peer has died meanwhile.
inline bool is_rma_safe() { return !rdma_ports().empty(); }

inline constexpr int descriptors_for_a_worker = 32, descriptors_for_an_endpoint = 8;

/// UCX aborts in places where it finds none. test_connections.py shows that.
inline void require_descriptors(int count) {
  if (!has_spare_descriptors(count)) fail(Failure::other, "UCX cannot start: {}", system_message(EMFILE));
}

/// A peer sends its address, and then connects. If UCX has seen that connection before we connect in turn, and the peer
/// has died in between, its TCP transport fails an assertion. So the links are polled before the worker.
class AddressesFirst {
 public:
  explicit AddressesFirst(std::function<bool()> poll_links) : poll_links_(std::move(poll_links)) {}

  void expect() { ++due_; }
  void stop_expecting() { --due_; }
  /// Whether anything happened.
  bool poll() const { return due_ > 0 && poll_links_(); }

 private:
  std::function<bool()> poll_links_;
  int due_ = 0;
};

/// A send that UCX has to queue starts its wire-up, and UCX fails an assertion if a connection breaks with that still
/// queued. So our probe waits until the wire-up is over, and the peer's is not passed on before.
class ProbeOrder {
 public:
  /// Each says whether to pass on what has come from the peer.
  bool own_probe_has_left() {
    has_left_ = true;
    return has_arrived_;
  }
  bool packet_has_arrived() {
    has_arrived_ = true;
    return has_left_;
  }

 private:
  bool has_left_ = false;
  bool has_arrived_ = false;
};

}  // namespace libdpm::rte::ucx_workarounds
