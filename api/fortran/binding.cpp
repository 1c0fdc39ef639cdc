#include "api/fortran/binding.hpp"

#include <dlfcn.h>

#include "api/entry/errors.hpp"
#include "comm/native/native_mpi.hpp"

namespace libdpm::api {

void* find_binding(const char* name, const void* caller) {
  if (void* binding = comm::native_symbol(name)) return binding;
  // A plug-in, such as a Python extension, may have loaded the bindings for itself alone.
  Dl_info plug_in{};
  dladdr(caller, &plug_in);
  void* library = dlopen(plug_in.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  void* binding = library == nullptr ? nullptr : dlsym(library, name);
  if (binding != nullptr && binding != dlsym(RTLD_DEFAULT, name)) return binding;
  die(MPI_ERR_OTHER, fmt::format("the MPI library behind libdpm has no {}", name));
}

}  // namespace libdpm::api
