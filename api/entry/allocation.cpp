// The linker sends this library's calls of operator new and operator new[] here, by their mangled names. The program's
// own calls, and any replacement that it has for the operators, are left alone.

#include <mutex>
#include <new>

#include "api/entry/runtime.hpp"
#include "rte/base/memory_reserve.hpp"

namespace {

/// Whether this may be the helper, or a thread that holds the lock. Any other has a call that can fail.
bool may_be_making_progress() {
  libdpm::comm::ProgressEngine* const engine = libdpm::api::running_engine();
  if (engine == nullptr) return false;
  return libdpm::rte::has_claim_on_memory_reserve() || !std::unique_lock(engine->progress_lock(), std::try_to_lock);
}

void* allocate_or_draw_on_reserve(void* (*allocate)(std::size_t), std::size_t size) {
  try {
    return allocate(size);
  } catch (const std::bad_alloc&) {
    if (!may_be_making_progress() || !libdpm::rte::draw_on_memory_reserve(size)) throw;
  }
  return allocate(size);
}

}  // namespace

extern "C" {
void* __real__Znwm(std::size_t size);
void* __real__Znam(std::size_t size);
void* __wrap__Znwm(std::size_t size) { return allocate_or_draw_on_reserve(__real__Znwm, size); }
void* __wrap__Znam(std::size_t size) { return allocate_or_draw_on_reserve(__real__Znam, size); }
}
