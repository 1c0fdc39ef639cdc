#pragma once

// The way to the host MPI. libdpm exports MPI_* and PMPI_* itself, so a plain call would come straight back.
// Never call the host from the helper thread.

#include <mpi.h>

#include <algorithm>
#include <atomic>

#include "rte/base/error.hpp"

/// The host's own entry point for an MPI function: HOST(MPI_Comm_rank)(comm, &rank).
#define HOST(function) (::libdpm::comm::host_entry<decltype(function), #function>())

/// Calls it, and throws an Error with the host's class and words if it fails: HOST_CALL(MPI_Comm_rank, comm, &rank).
#define HOST_CALL(function, ...) ::libdpm::comm::check_host(HOST(function)(__VA_ARGS__), #function)

namespace libdpm::comm {

template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }
  char text[Size]{};
};

/// The profiling entry point of that name in the libraries behind libdpm.
void* find_in_host(const char* name);

/// The table of other libraries' entry points, each filled on first use.
template <SymbolName Name>
inline std::atomic<void*> entry_table{nullptr};

template <class Function, SymbolName Name, void* (&Find)(const char*)>
[[gnu::always_inline]] inline Function* cached_entry() {
  void* entry = entry_table<Name>.load(std::memory_order_relaxed);
  if (entry == nullptr) [[unlikely]] {
    entry = Find(Name.text);
    entry_table<Name>.store(entry, std::memory_order_relaxed);
  }
  return reinterpret_cast<Function*>(entry);
}

template <class Function, SymbolName Name>
[[gnu::always_inline]] inline Function* host_entry() {
  return cached_entry<Function, Name, find_in_host>();
}

/// Throws an Error if the program runs on another MPI than the one that this libdpm was built for.
void check_host_kind();

/// What an error code of the host's says.
int class_of(int code);
Error host_error(int code, const char* function);

inline void check_host(int code, const char* function) {
  if (code != MPI_SUCCESS) [[unlikely]]
    throw host_error(code, function);
}

/// The host's number for an error class.
int host_error_class(Failure failure);

/// A duplicate of MPI_COMM_SELF that the program never sees. It has no attributes, and returns its errors.
/// It exists between open_private_self() and close_private_self().
MPI_Comm private_self();
void open_private_self(MPI_Comm self = MPI_COMM_SELF);
void close_private_self();

}  // namespace libdpm::comm
