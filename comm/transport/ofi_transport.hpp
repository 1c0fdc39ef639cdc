#pragma once

#include <functional>

#include "comm/transport/transport.hpp"

namespace libdpm::comm {

/// For the networks that libfabric serves: one reliable-datagram endpoint for the process. Packets are untagged
/// messages, and a large payload is read with RMA.
///
/// It calls `has_work` when it has been given work that may raise no event. libfabric starts with the first endpoint.
std::unique_ptr<Transport> start_ofi_transport(std::function<void()> has_work);

}  // namespace libdpm::comm
