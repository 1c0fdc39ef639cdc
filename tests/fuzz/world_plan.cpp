#include "rte/job/world_plan.hpp"

#include <cstdint>
#include <cstdlib>

#include "rte/base/error.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr int ranks = 100;
  const std::string text(reinterpret_cast<const char*>(data), size);
  try {
    const rte::WorldPlan plan = rte::read_world_plan({{"DPM_BIRTH_WORLD_HOSTS", text}}, ranks);
    if (rte::read_world_plan(rte::to_variables(plan), ranks) != plan) std::abort();
  } catch (const Error&) {
  }
  return 0;
}
