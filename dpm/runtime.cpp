#include "dpm/runtime.hpp"

#include "comm/host/world.hpp"

namespace libdpm::dpm {
namespace {

std::atomic<Runtime*> instance{nullptr};

void announce() {
  const comm::Locked locked(comm::engine().monitor());
  comm::engine().monitor().announce();
}

}  // namespace

Runtime::Runtime() : manager(comm::engine().network().helper().loop(), comm::engine().self(), announce) {}

Runtime& runtime() {
  comm::world();
  if (comm::Engine::running() == nullptr) comm::require_engine();
  static Runtime* const started = instance = new Runtime;
  return *started;
}

Runtime* running_runtime() { return instance; }

}  // namespace libdpm::dpm
