#include "dpm/connect.hpp"

#include "dpm/timeout.hpp"
#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"

namespace libdpm::dpm {
namespace {

comm::Task<comm::Meeting> meet_as_root(Ports& ports, const PortCall& call, comm::MemberList side) {
  std::optional<Seconds> timeout = timeout_in(call.info);
  if (!timeout && call.role == Role::connect) timeout = rte::settings::timeout.seconds();
  const Deadline deadline = timeout ? deadline_after(*timeout) : never;
  bool is_cancelled = false;
  const Interruption interruption = [&]() -> std::optional<Error> {
    is_cancelled = call.cancellation && *call.cancellation;
    if (is_cancelled) return Error();
    if (!timeout || Clock::now() < deadline) return {};
    return Error(Failure::port,
                 fmt::format("nobody {} the port within {} s",
                             call.role == Role::accept ? "connected to" : "accepted at", timeout->count()));
  };
  try {
    co_return co_await ports.meet(call.port, call.role, std::move(side), interruption);
  } catch (const Error&) {
    if (!is_cancelled) throw;
  }
  co_return comm::Meeting();
}

}  // namespace

comm::Task<comm::CommunicatorPtr> meet_at_port(Ports& ports, comm::Side side, PortCall call) {
  const std::function meet = [&](comm::MemberList own) { return meet_as_root(ports, call, std::move(own)); };
  const comm::Joined joined = co_await comm::join_sides(side, call.root, meet);
  co_return joined.inter;
}

void start_disconnect(comm::Communicator& communicator) {
  rte::trace("disconnecting from a group of {}", communicator.remote_group().size());
  const comm::Locked locked(communicator.engine().progress_lock());
  for (const auto& [id, job] : communicator.context().jobs()) job->was_disconnected = true;
  communicator.context().disconnect();
}

}  // namespace libdpm::dpm
