#include "dpm/parent.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "comm/native/world.hpp"
#include "rte/base/log.hpp"

namespace libdpm::dpm {
namespace {

comm::Task<comm::Side> gather_children(Runtime& runtime) {
  if (runtime.resilient_world) return comm::gather_side(runtime.resilient_world, {});
  runtime.manager.report_arrival();
  return comm::gather_side(&runtime.engine, comm::world().comm, {});
}

comm::Task<comm::Meeting> meet_parent(Runtime& runtime, comm::MemberList side) {
  std::optional<std::string> port;
  co_await comm::until([&] { return (port = runtime.manager.parent_port()).has_value(); });
  // The deadline is the parent's: it has the job ended when that passes.
  co_return co_await runtime.ports.meet(*port, Role::connect, std::move(side), nullptr);
}

/// When one rank of an ordinary job dies, the process manager kills the rest and gives the spawn the cause, or says
/// nothing if the job was only parked. A rank that sees the death first must not report an error of its own.
void yield_to_manager_if_job_has_failed(comm::ProgressEngine& engine) {
  constexpr Seconds manager_patience{5};
  {
    const comm::Locked locked(engine.progress_lock());
    const std::shared_ptr<comm::Job> own = engine.network().known_job(engine.self().job);
    if (!own || !own->endings.contains(whole_job)) return;
  }
  std::this_thread::sleep_for(manager_patience);
}

comm::CommunicatorPtr join_parents(Runtime& runtime) try {
  const comm::Side side = gather_children(runtime).finish(runtime.engine, comm::Expecting::processes);
  const auto meet = [&](comm::MemberList own) { return meet_parent(runtime, std::move(own)); };
  return comm::join_sides(side, 0, meet).finish(runtime.engine, comm::Expecting::only_news).inter;
} catch (const Error&) {
  yield_to_manager_if_job_has_failed(runtime.engine);
  throw;
}

// MPI_Comm_free does not disconnect. But a program that has disconnected once, and holds nothing more, has shown that
// it means to part, even if it merely freed the other communicators.
void end_with(const comm::Job& parent, ProcessName self) {
  if (parent.state != comm::Job::State::failed || (parent.was_disconnected && parent.users == 0)) return;
  if (self.rank == 0) rte::report(fmt::format("ending, since its parent {}", parent.error().what()));
  _exit(EXIT_FAILURE);
}

void tie_to(const comm::Communicator& parents) {
  comm::ProgressEngine& engine = parents.engine();
  const comm::Locked locked(engine.progress_lock());
  for (const JobId id : parents.remote_group().jobs()) {
    if (is_resilient(id)) continue;  // the process manager sees to it
    const std::shared_ptr<comm::Job>& parent = parents.context().jobs().at(id);
    end_with(*parent, engine.self());
    parent->until_disconnect = parent->linked_peer();
    engine.listeners.job_ended.emplace_back([parent, self = engine.self()](const comm::Job& job) {
      if (&job == parent.get()) end_with(job, self);
    });
  }
}

}  // namespace

comm::CommunicatorPtr connect_to_parent(Runtime& runtime, const rte::LaunchEnvironment& launch) {
  comm::CommunicatorPtr parents = join_parents(runtime);
  if (launch.detached) return parents;
  tie_to(*parents);
  runtime.parent_polling.note_parents(parents->remote_group());
  return parents;
}

}  // namespace libdpm::dpm
