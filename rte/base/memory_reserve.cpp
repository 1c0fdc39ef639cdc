#include "rte/base/memory_reserve.hpp"

#include <atomic>
#include <cstdlib>

namespace libdpm::rte {
namespace {

/// Enough for what a few senders have credit for. It is never touched, so it takes address space only.
constexpr std::size_t reserve_size = 4 << 20;
/// Anything larger is for some call's data, and that call can fail.
constexpr std::size_t largest_draw = 256 << 10;

std::atomic<void*> reserve{nullptr};
std::atomic<bool> is_drawn_on{false};
[[gnu::tls_model("initial-exec")]] thread_local constinit bool has_claim = false;

}  // namespace

bool restore_memory_reserve() {
  if (reserve == nullptr) std::free(reserve.exchange(std::malloc(reserve_size)));
  is_drawn_on = reserve == nullptr;
  return !is_drawn_on;
}

bool is_short_of_memory() { return is_drawn_on.load(std::memory_order_relaxed); }

void claim_memory_reserve() { has_claim = true; }

bool has_claim_on_memory_reserve() { return has_claim; }

bool draw_on_memory_reserve(std::size_t size) {
  if (size > largest_draw) return false;
  if (void* const block = reserve.exchange(nullptr)) {
    is_drawn_on = true;
    std::free(block);
  }
  return is_drawn_on;
}

}  // namespace libdpm::rte
