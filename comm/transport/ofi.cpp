#include "comm/transport/ofi.hpp"

#include <dlfcn.h>

#include "comm/transport/shared_library.hpp"
#include "rte/workarounds/libfabric.hpp"

namespace libdpm::comm {
namespace {

/// libfabric and its providers read their settings in the first call that needs them all.
void start_providers(void* library, bool) {
  const auto list = reinterpret_cast<decltype(&fi_getparams)>(dlsym(library, "fi_getparams"));
  const auto free_list = reinterpret_cast<decltype(&fi_freeparams)>(dlsym(library, "fi_freeparams"));
  fi_param* parameters = nullptr;
  int count = 0;
  if (list != nullptr && free_list != nullptr && list(&parameters, &count) == 0) free_list(parameters);
}

}  // namespace

void* find_in_ofi(const char* name) {
  static const auto& library = *new SharedLibrary({
      .name = "libfabric",
      .file = "libfabric.so.1",
      .settings =
          {
              // The default may be to patch munmap and its kin, which takes them from the native MPI's own hooks.
              "FI_MR_CACHE_MONITOR=userfaultfd",
              rte::libfabric_workarounds::leave_signals_alone,
              // Or else tcp and verbs keep their connection to a peer until that exits.
              "FI_AV_REMOVE_CLEANUP=1",
              // Over tcp, its default takes each process 64 MiB.
              "FI_OFI_RXM_MSG_RX_SIZE=128",
          },
      .start = start_providers,
  });
  return library.find(name);
}

void check_ofi(ssize_t result, std::string_view action) {
  if (result < 0) fail(Failure::other, "libfabric cannot {}: {}", action, OFI(fi_strerror)(-result));
}

}  // namespace libdpm::comm
