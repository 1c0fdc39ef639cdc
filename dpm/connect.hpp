#pragma once

#include <atomic>
#include <string>

#include "dpm/runtime.hpp"
#include "rte/base/info.hpp"

namespace libdpm::dpm {

/// Set by the root to give up a pending spawn, accept or connect. If that comes in time, every rank gets no
/// communicator.
using Cancellation = std::shared_ptr<std::atomic<bool>>;

struct PortCall {
  Role role = Role::connect;
  int root = 0;
  // These count at the root only.
  std::string port;
  Info info;
  Cancellation cancellation;
};

/// MPI_Comm_accept and MPI_Comm_connect.
comm::Task<comm::CommunicatorPtr> meet_at_port(Ports& ports, comm::Side side, PortCall call);

/// MPI_Comm_join. The socket is as quiet afterwards as it was before, even if either end has a problem. A process
/// whose runtime could not start passes null, and that as its problem.
comm::CommunicatorPtr join(Runtime* runtime, int socket, comm::Problem problem);

/// MPI_Comm_disconnect: starts it. It is complete when the communicator's context is closed.
void start_disconnect(comm::Communicator& communicator);

}  // namespace libdpm::dpm
