#pragma once

// UCX is loaded when a process first needs it. Linking it would cost every program a millisecond, and give it UCX's
// signal handlers.

#include <ucp/api/ucp.h>

#include <atomic>

#include "comm/host/host.hpp"

/// UCX's entry point of that name: UCX(ucp_worker_progress)(worker).
#define UCX(function) (::libdpm::comm::ucx_entry<decltype(function), #function>())

namespace libdpm::comm {

/// Throws an Error if UCX cannot be loaded.
void* find_in_ucx(const char* name);

template <class Function, SymbolName Name>
[[gnu::always_inline]] inline Function* ucx_entry() {
  return cached_entry<Function, Name, find_in_ucx>();
}

void check_ucx(ucs_status_t status, std::string_view action);

}  // namespace libdpm::comm
