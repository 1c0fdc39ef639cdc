#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// How packets travel between two processes. Their numbers are part of the wire protocol.
enum class TransportKind : std::uint8_t { socket, shm, ucx, ofi };

std::string_view to_string(TransportKind kind);

/// The active ports of this host's RDMA cards, as UCX names them: "mlx5_0:1".
std::vector<std::string> rdma_ports();

/// The transport that this process tries with a peer. The two stay on their socket unless the peer makes the same
/// choice, and the transport starts.
class TransportChoice {
 public:
  /// Reads DPM_TRANSPORT, and throws an Error if that is bad.
  TransportChoice();

  TransportKind between(bool is_same_host) const;
  bool is_forced() const { return forced_.has_value(); }

 private:
  std::optional<TransportKind> forced_;
};

}  // namespace libdpm::rte
