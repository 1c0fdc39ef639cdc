// Both hosts' Fortran bindings read a window's attributes without any C call of MPI's, so they would give the
// stand-in's base, size, unit and flavor. These let the binding run, and then correct its answer.

#include <dlfcn.h>

#include "api/objects/window.hpp"
#include "comm/host/host.hpp"

namespace libdpm::api {
namespace {

/// The error code is optional in the mpi_f08 module.
using GetAttribute = void(MPI_Fint* win, MPI_Fint* key, MPI_Aint* value, MPI_Fint* flag, MPI_Fint* code);

/// A plug-in, such as a Python extension, may have loaded the bindings for itself alone.
void* find_binding(const char* name, const void* caller) {
  if (void* binding = dlsym(RTLD_NEXT, name)) return binding;
  Dl_info plug_in{};
  dladdr(caller, &plug_in);
  void* library = dlopen(plug_in.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (void* binding = library == nullptr ? nullptr : dlsym(library, name)) return binding;
  die(MPI_ERR_OTHER, fmt::format("the MPI library behind libdpm has no {}", name));
}

void correct(MPI_Fint win, MPI_Fint key, MPI_Aint* value) {
#ifdef OPEN_MPI
  SpanningWindow* ours = SpanningWindow::find(HOST(MPI_Win_f2c)(win));
#else
  SpanningWindow* ours = SpanningWindow::find(MPI_Win_f2c(win));
  --key;  // MPICH numbers each predefined key one higher in Fortran
#endif
  if (ours == nullptr) return;
  if (const auto attribute = ours->attribute(key)) *value = attribute->number;
}

}  // namespace

#define DPM_FORTRAN_GET_ATTRIBUTE(name)                                                                             \
  extern "C" __attribute__((visibility("default"))) void name(MPI_Fint* win, MPI_Fint* key, MPI_Aint* value,        \
                                                              MPI_Fint* flag, MPI_Fint* code) {                     \
    static auto* const binding = reinterpret_cast<GetAttribute*>(find_binding(#name, __builtin_return_address(0))); \
    binding(win, key, value, flag, code);                                                                           \
    correct(*win, *key, value);                                                                                     \
  }

DPM_FORTRAN_GET_ATTRIBUTE(mpi_win_get_attr_)
DPM_FORTRAN_GET_ATTRIBUTE(pmpi_win_get_attr_)
#ifndef OPEN_MPI
DPM_FORTRAN_GET_ATTRIBUTE(mpi_win_get_attr_f08_)
DPM_FORTRAN_GET_ATTRIBUTE(pmpir_win_get_attr_f08_)
#endif

}  // namespace libdpm::api
