#include "comm/transport/ucx.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace libdpm::comm {
namespace {

/// Loading UCX replaces the handlers of these signals, which are the program's.
class KeptSignalHandlers {
 public:
  KeptSignalHandlers() {
    for (std::size_t index = 0; index < numbers.size(); ++index) sigaction(numbers[index], nullptr, &saved_[index]);
  }
  ~KeptSignalHandlers() {
    for (std::size_t index = 0; index < numbers.size(); ++index) sigaction(numbers[index], &saved_[index], nullptr);
  }

 private:
  static constexpr std::array numbers{SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGHUP};
  std::array<struct sigaction, numbers.size()> saved_{};
};

void* load_ucx() {
  if (void* hosts_copy = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD)) return hosts_copy;
  const KeptSignalHandlers kept;
  void* library = dlopen("libucp.so.0", RTLD_LAZY);
  if (library == nullptr) fail(Failure::other, "cannot load UCX: {}", dlerror());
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

}  // namespace libdpm::comm
