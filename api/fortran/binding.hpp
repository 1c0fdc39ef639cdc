#pragma once

// The native Fortran bindings reach libdpm through the C functions, except for the few that look inside a handle, and
// so would see its stand-in. libdpm defines those itself, under the names that gfortran, flang and ifx give them.

#include <mpi.h>

/// Begins the definition of one.
#define DPM_FORTRAN_ENTRY extern "C" __attribute__((visibility("default"))) void

/// In such a definition: the native binding of the same name.
#define DPM_FORTRAN_NATIVE(name)                                                                                  \
  [](const void* caller) {                                                                                        \
    static auto* const binding = reinterpret_cast<decltype(&(name))>(::libdpm::api::find_binding(#name, caller)); \
    return binding;                                                                                               \
  }(__builtin_return_address(0))

namespace libdpm::api {

void* find_binding(const char* name, const void* caller);

/// The key of a predefined attribute, as C numbers it.
constexpr int key_from_fortran(MPI_Fint key) {
#ifdef OPEN_MPI
  return key;
#else
  return key - 1;
#endif
}

}  // namespace libdpm::api
