#include "comm/transport/ucx.hpp"

#include <dlfcn.h>
#include <unistd.h>

extern "C" {
#include <ucs/debug/log_def.h>
}

#include <cstdio>
#include <vector>

#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

constexpr const char* library_name = "libucp.so.0";

bool is_shared_with_native_mpi = false;
thread_local int diversions = 0;

/// UCX's constructors read these, and offer no other way to say so. Otherwise they patch munmap and its kin, which
/// takes them from the native MPI's own hooks, and they catch signals that are the program's.
constexpr const char* settings_for_loading[] = {"UCX_MEM_EVENTS=n", "UCX_HANDLE_ERRORS=none", "UCX_DEBUG_SIGNO=0"};

/// setenv may free the array that another thread's getenv is reading. So UCX is shown a copy, which is never freed.
void* load_with_settings() {
  static auto& extended = *new std::vector<char*>;
  char** const usual = environ;
  extended.clear();
  for (const char* setting : settings_for_loading) {
    const std::string name(setting, std::strchr(setting, '='));
    if (std::getenv(name.c_str()) == nullptr) extended.push_back(const_cast<char*>(setting));
  }
  for (char** variable = usual; variable != nullptr && *variable != nullptr; ++variable) extended.push_back(*variable);
  extended.push_back(nullptr);
  environ = extended.data();
  void* const library = dlopen(library_name, RTLD_LAZY);
  if (environ == extended.data()) environ = usual;
  return library;
}

ucs_log_func_rc_t divert(const char*, unsigned, const char*, ucs_log_level_t, const ucs_log_component_config_t*,
                         const char* format, va_list arguments) {
  if (is_shared_with_native_mpi && diversions == 0) return UCS_LOG_FUNC_RC_CONTINUE;
  char line[512];
  std::vsnprintf(line, sizeof line, format, arguments);
  rte::trace("UCX says: {}", line);
  return UCS_LOG_FUNC_RC_STOP;
}

void* load_ucx() {
  void* library = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  is_shared_with_native_mpi = library != nullptr;
  if (library == nullptr) library = load_with_settings();
  if (library == nullptr) fail(Failure::other, "cannot load UCX: {}", dlerror());
  // A user who asks for UCX's log gets it.
  if (void* push = dlsym(library, "ucs_log_push_handler"); push != nullptr && std::getenv("UCX_LOG_LEVEL") == nullptr) {
    reinterpret_cast<decltype(&ucs_log_push_handler)>(push)(divert);
  }
  return library;
}

}  // namespace

void* find_in_ucx(const char* name) {
  static void* const library = load_ucx();
  void* entry = dlsym(library, name);
  if (entry == nullptr) fail(Failure::other, "this UCX is too old: it has no {}", name);
  return entry;
}

void check_ucx(ucs_status_t status, std::string_view action) {
  if (status != UCS_OK) fail(Failure::other, "UCX cannot {}: {}", action, UCX(ucs_status_string)(status));
}

DivertedUcxLog::DivertedUcxLog() { ++diversions; }
DivertedUcxLog::~DivertedUcxLog() { --diversions; }

}  // namespace libdpm::comm
