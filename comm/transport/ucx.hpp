#pragma once

// The way to UCX, which is loaded when a process first needs it.

#include <ucp/api/ucp.h>

#include "comm/native/native_mpi.hpp"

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

/// UCX logs to the program's standard output. While one of these lives, what it says on this thread goes to our trace
/// instead. The native MPI may share the library, and its messages stay as they are.
class DivertedUcxLog {
 public:
  DivertedUcxLog();
  DivertedUcxLog(const DivertedUcxLog&) = delete;
  ~DivertedUcxLog();
};

}  // namespace libdpm::comm
