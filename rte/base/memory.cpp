#include "rte/base/memory.hpp"

#include <sys/resource.h>

#include <array>
#include <atomic>
#include <cstdlib>

namespace libdpm {
namespace {

/// In several blocks, so that most of it can be taken again from a heap that is still nearly full.
constexpr std::size_t block_size = 8 << 10;
constinit std::array<std::atomic<void*>, 8> reserve{};

struct Limit {
  decltype(RLIMIT_AS) resource;
  const char* what;
  char flag;
};

constexpr Limit limits[] = {{RLIMIT_AS, "address space", 'v'}, {RLIMIT_DATA, "data", 'd'}};

}  // namespace

Error out_of_memory() {
  for (std::atomic<void*>& block : reserve) std::free(block.exchange(nullptr));
  std::string causes;
  for (const auto& [resource, what, flag] : limits) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    causes += fmt::format("{}this process may have {} KiB of {} (ulimit -{})", causes.empty() ? "" : ", and ",
                          limit.rlim_cur >> 10, what, flag);
  }
  if (causes.empty())
    causes = "the system grants no more (see its free memory, vm.overcommit_memory and vm.max_map_count)";
  return {Failure::no_memory, "out of memory: " + causes};
}

void set_memory_aside() noexcept {
  for (std::atomic<void*>& block : reserve) {
    if (block.load(std::memory_order_relaxed) == nullptr) std::free(block.exchange(std::malloc(block_size)));
  }
}

}  // namespace libdpm
