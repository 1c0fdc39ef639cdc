#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace libdpm::rte {

/// Equal for processes that reach each other's Unix sockets and shared memory: one kernel, one user, and the same
/// network, process and IPC namespaces.
enum class HostId : std::uint64_t {};

HostId this_host();

/// Where a process listens.
struct Address {
  HostId host{};
  /// Random. It names the Unix socket, and tells the process from another at the same IP address and port.
  std::uint64_t id = 0;
  std::uint16_t tcp_port = 0;
  std::vector<std::string> ips;

  std::string socket_name() const;

  bool operator==(const Address&) const = default;
  void serialize(auto& archive) { archive(host, id, tcp_port, ips); }
};

}  // namespace libdpm::rte
