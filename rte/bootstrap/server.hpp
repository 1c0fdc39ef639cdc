#pragma once

#include <functional>
#include <memory>

#include "rte/base/descriptor.hpp"
#include "rte/base/error.hpp"
#include "rte/bootstrap/protocol.hpp"
#include "rte/net/loop.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// Serves one job's bootstrap protocol for as long as it lives.
class BootstrapServer {
 public:
  /// The number under which a rank inherits its socket.
  static constexpr int inherited_socket = 3;

  virtual ~BootstrapServer() = default;

  /// Call it once for each rank, before that starts. Adds the variables that lead the rank here, and returns the
  /// socket that it must inherit, if there is one.
  virtual Descriptor admit(int rank, Environment& environment) = 0;
  /// A socket to replace the inherited one, for a rank behind a wrapper. The wrapper may have closed that, or hold on
  /// to it when the rank has died.
  virtual Descriptor readmit(int /*rank*/) { return {}; }
};

using ProtocolFactory = std::unique_ptr<BootstrapProtocol> (*)(ProtocolContext);

/// Gives an BootstrapProtocol its sockets. `broken` is called once if a rank breaks the protocol.
std::unique_ptr<BootstrapServer> serve_protocol(Loop& loop, ProtocolFactory make_protocol, JobModel& job,
                                                JobControl& control, std::function<void(const Error&)> broken);

}  // namespace libdpm::rte
