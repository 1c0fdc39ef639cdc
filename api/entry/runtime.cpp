#include "api/entry/runtime.hpp"

#include <mutex>

#include "comm/native/world.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::api {
namespace {

/// A child that finds no descriptor for its link waits for one, so a call that starts in want of them fails at once.
void require_spare_descriptors() {
  // Starting takes the helper's, the listeners and a manager's socket as well.
  const int enough = running_runtime() == nullptr ? 24 : 12;
  if (rte::has_spare_descriptors(enough)) return;
  fail(Failure::other, "cannot set {} descriptors aside: {}", enough, system_message(EMFILE));
}

dpm::Runtime& start_runtime() {
  const comm::World& world = comm::world();
  require_spare_descriptors();
  static std::mutex starting;
  const std::lock_guard lock(starting);
  if (running_runtime() == nullptr) started_runtime = new dpm::Runtime(world.self, world.size);
  return *running_runtime();
}

}  // namespace

dpm::Runtime& runtime() {
  comm::world();
  return running_runtime() != nullptr ? *running_runtime() : start_runtime();
}

comm::Problem prepare_to_meet(comm::Problem problem) {
  return problem ? std::move(problem) : comm::problem_of(start_runtime);
}

}  // namespace libdpm::api
