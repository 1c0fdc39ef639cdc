#pragma once

#include <functional>

#include "comm/transport/transport.hpp"

namespace libdpm::comm {

/// For RDMA networks: one UCX worker for the process. Packets are active messages, and a large payload is read with
/// RMA.
///
/// It calls `has_work` when it has been given work that raises no event, and `poll_links` to hear of an address that is
/// due. Throws an Error if UCX cannot start.
std::unique_ptr<Transport> start_ucx_transport(std::function<void()> has_work, std::function<bool()> poll_links);

}  // namespace libdpm::comm
