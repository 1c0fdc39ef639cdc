#pragma once

#include <memory>

#include "comm/transport/ucx.hpp"

namespace libdpm::comm {

using UcxContext = std::unique_ptr<ucp_context, void (*)(ucp_context*)>;
using UcxWorker = std::unique_ptr<ucp_worker, void (*)(ucp_worker*)>;

/// For this host's RDMA ports, or for TCP if it has none. Each throws an Error if UCX cannot start.
UcxContext start_ucx_context();
UcxWorker start_ucx_worker(const UcxContext& context);

}  // namespace libdpm::comm
