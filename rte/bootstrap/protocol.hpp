#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rte/bootstrap/job_model.hpp"

namespace libdpm::rte {

/// Names a connection to an BootstrapProtocol. No name is used twice.
enum class Link : std::uint64_t {};

/// Where an BootstrapProtocol's bytes go. Neither call calls back.
class Wire {
 public:
  virtual ~Wire() = default;

  virtual void send(Link link, std::string_view bytes) = 0;
  /// Connects to a port that a rank listens on, sends the bytes and closes.
  virtual void call_back(int rank, std::uint16_t port, std::string bytes) = 0;
};

/// The server's side of a bootstrap protocol for one job, without I/O: bytes go in, bytes and JobControl calls come
/// out. An Error thrown from here names the rank that broke the protocol; the job must end, and the state machine is
/// not called again.
class BootstrapProtocol {
 public:
  virtual ~BootstrapProtocol() = default;

  /// Whether each rank inherits a socket. If not, ranks connect to a TCP port on loopback.
  virtual bool ranks_inherit_sockets() const = 0;
  /// What tells a rank where it is. `endpoint` is the inherited descriptor's number, or the TCP port.
  virtual Info variables(int rank, int endpoint) const = 0;

  /// The rank is known for an inherited socket.
  virtual void opened(Link link, std::optional<int> rank) = 0;
  virtual void received(Link link, std::string_view bytes) = 0;
  virtual void closed(Link link) = 0;
};

/// What a protocol works on. All three outlive it.
struct ProtocolContext {
  JobModel& job;
  JobControl& control;
  Wire& wire;
};

/// PMI-1 and PMI-2: each rank chooses with its first message.
std::unique_ptr<BootstrapProtocol> make_pmi_protocol(ProtocolContext context);
/// MVAPICH 1's start-up, versions 3, 5, 6 and 8.
std::unique_ptr<BootstrapProtocol> make_mvapich_protocol(ProtocolContext context);
/// The start-up of MPICH-GM and MPICH-MX.
std::unique_ptr<BootstrapProtocol> make_gmpi_protocol(ProtocolContext context);

}  // namespace libdpm::rte
