#pragma once

// The way to the native MPI. libdpm exports MPI_* and PMPI_* itself, so a plain call would come straight back.
// Never call the native MPI from the helper thread.

#include <mpi.h>

#include <algorithm>
#include <atomic>

#include "rte/base/error.hpp"

/// The native entry point for an MPI function: NATIVE(MPI_Comm_rank)(comm, &rank).
#define NATIVE(function) (::libdpm::comm::native_entry<decltype(function), #function>())

/// Calls it, and throws an Error with its class and words if it fails: NATIVE_CALL(MPI_Comm_rank, comm, &rank).
#define NATIVE_CALL(function, ...) ::libdpm::comm::check_native(NATIVE(function)(__VA_ARGS__), #function)

namespace libdpm::comm {

template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }
  char text[Size]{};
};

/// A symbol of the native MPI's, or null.
void* native_symbol(const char* name);
void find_native_symbols_with(void* (*find)(const char*));

/// The profiling entry point of that name. It ends the process if there is none.
void* find_in_native_mpi(const char* name);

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

/// An entry point of the native MPI's. It leads to its own look-up at first, so that no later call has to test it.
template <class Function, SymbolName Name>
struct NativeEntry;

template <class Result, class... Parameters, SymbolName Name>
struct NativeEntry<Result(Parameters...), Name> {
  using Pointer = Result (*)(Parameters...);

  [[gnu::cold]] static Result look_up_and_call(Parameters... arguments) {
    const auto found = reinterpret_cast<Pointer>(find_in_native_mpi(Name.text));
    target.store(found, std::memory_order_relaxed);
    return found(arguments...);
  }

  static inline constinit std::atomic<Pointer> target{look_up_and_call};
};

template <class Function, SymbolName Name>
[[gnu::always_inline]] inline Function* native_entry() {
  return NativeEntry<Function, Name>::target.load(std::memory_order_relaxed);
}

/// What an error code of the native MPI's says.
int class_of(int code);
Error native_error(int code, const char* function);

inline void check_native(int code, const char* function) {
  if (code != MPI_SUCCESS) [[unlikely]]
    throw native_error(code, function);
}

/// The native MPI's number for an error class.
int native_error_class(Failure failure);

/// A duplicate of MPI_COMM_SELF that the program never sees. It has no attributes, and returns its errors.
/// It exists between open_private_self() and close_private_self().
MPI_Comm private_self();
void open_private_self(MPI_Comm self = MPI_COMM_SELF);
void close_private_self();

}  // namespace libdpm::comm
