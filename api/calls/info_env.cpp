// MPICH leaves MPI_INFO_ENV empty and, from version 5, read-only. So the calls that read it are given a copy.

#include "api/calls/info_env.hpp"

#include "api/entry/export.hpp"

namespace libdpm::api {
namespace {

MPI_Info copy = MPI_INFO_NULL;

int read(auto* native, MPI_Info info, auto... rest) {
  return native(info == MPI_INFO_ENV && copy != MPI_INFO_NULL ? copy : info, rest...);
}

}  // namespace

void extend_info_env(const Info& keys) {
  NATIVE_CALL(MPI_Info_dup, MPI_INFO_ENV, &copy);
  for (const auto& [key, value] : keys) NATIVE_CALL(MPI_Info_set, copy, key.c_str(), value.c_str());
}

void restore_info_env() {
  if (copy != MPI_INFO_NULL) NATIVE_CALL(MPI_Info_free, &copy);
}

#define DPM_INFO_READER(name, count) \
  DPM_ENTRY_AS_DECLARED(name, count) { return read(NATIVE(name), DPM_ARGUMENTS(count)); }

DPM_INFO_READER(MPI_Info_dup, 2)
DPM_INFO_READER(MPI_Info_get, 5)
DPM_INFO_READER(MPI_Info_get_nkeys, 2)
DPM_INFO_READER(MPI_Info_get_nthkey, 3)
DPM_INFO_READER(MPI_Info_get_valuelen, 4)
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
DPM_INFO_READER(MPI_Info_get_string, 5)
#endif

}  // namespace libdpm::api
