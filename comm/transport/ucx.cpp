#include "comm/transport/ucx.hpp"

#include <dlfcn.h>

extern "C" {
#include <ucs/debug/log_def.h>
}

#include <cstdio>
#include <cstdlib>

#include "comm/transport/shared_library.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

bool is_shared_with_native_mpi = false;
thread_local int diversions = 0;

ucs_log_func_rc_t divert(const char*, unsigned, const char*, ucs_log_level_t, const ucs_log_component_config_t*,
                         const char* format, va_list arguments) {
  if (is_shared_with_native_mpi && diversions == 0) return UCS_LOG_FUNC_RC_CONTINUE;
  char line[512];
  std::vsnprintf(line, sizeof line, format, arguments);
  rte::trace("UCX says: {}", line);
  return UCS_LOG_FUNC_RC_STOP;
}

void divert_log(void* library, bool was_loaded_before) {
  is_shared_with_native_mpi = was_loaded_before;
  // A user who asks for UCX's log gets it.
  if (void* push = dlsym(library, "ucs_log_push_handler"); push != nullptr && std::getenv("UCX_LOG_LEVEL") == nullptr) {
    reinterpret_cast<decltype(&ucs_log_push_handler)>(push)(divert);
  }
}

}  // namespace

void* find_in_ucx(const char* name) {
  static const auto& library = *new SharedLibrary({
      .name = "UCX",
      .file = "libucp.so.0",
      // Otherwise its constructors patch munmap and its kin, which takes them from the native MPI's own hooks, and
      // catch signals that are the program's.
      .settings = {"UCX_MEM_EVENTS=n", "UCX_HANDLE_ERRORS=none", "UCX_DEBUG_SIGNO=0"},
      .start = divert_log,
  });
  return library.find(name);
}

void check_ucx(ucs_status_t status, std::string_view action) {
  if (status != UCS_OK) fail(Failure::other, "UCX cannot {}: {}", action, UCX(ucs_status_string)(status));
}

DivertedUcxLog::DivertedUcxLog() { ++diversions; }
DivertedUcxLog::~DivertedUcxLog() { --diversions; }

}  // namespace libdpm::comm
