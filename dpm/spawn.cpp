#include "dpm/spawn.hpp"

#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/keys/debugging.hpp"

namespace libdpm::dpm {
namespace {

Error as_spawn_error(const Error& error) {
  return {error.failure() == Failure::other ? Failure::spawn : error.failure(), error.what()};
}

bool is_set(const Cancellation& cancellation) { return cancellation && *cancellation; }

/// Why a job that has not connected yet never will, if that is so.
std::optional<Error> reason_to_give_up(const rte::JobStatus& status, Deadline deadline, Seconds timeout) {
  if (status.failure) return Error(Failure::spawn, status.failure->what());
  if (status.ended) return Error(Failure::spawn, "the children ended without connecting to their parent");
  if (Clock::now() < deadline) return {};
  const std::string missing = status.started ? rte::describe_missing_ranks(status) : "the job has not started";
  return Error(Failure::spawn, fmt::format("after {} s, {}", timeout.count(),
                                           missing.empty() ? "the children have not connected" : missing));
}

comm::Task<comm::Meeting> meet_children(Runtime& runtime, std::shared_ptr<rte::LaunchedJob> job, std::string port,
                                        comm::MemberList side, Seconds timeout, Cancellation cancellation) {
  const Deadline deadline = deadline_after(timeout);
  const Interruption interruption = [&]() -> std::optional<Error> {
    if (is_set(cancellation)) return Error();
    return reason_to_give_up(*job->status(), deadline, timeout);
  };
  std::shared_ptr<const rte::JobStatus> status;
  std::optional<Error> failure;
  co_await comm::until([&] { return (status = job->status())->started || (failure = interruption()); });
  if (failure && !(status = job->status())->started) throw Error(*failure);

  comm::Meeting meeting{runtime.engine.new_context_id()};
  if (status->connects_back && !status->ranks.empty()) {
    meeting = co_await runtime.ports.meet(port, Role::accept, std::move(side), interruption);
  }
  meeting.notes = status->counts;
  co_return meeting;
}

/// The meeting's notes are how many ranks of each program have started. A cancelled spawn has none.
comm::Task<comm::Meeting> launch(Runtime& runtime, const std::vector<rte::ProgramRequest>& programs,
                                 comm::MemberList side, bool confirms, Cancellation cancellation,
                                 std::shared_ptr<rte::LaunchedJob>& job) {
  try {
    const rte::JobSpec spec = rte::describe_spawn(programs);
    const Seconds timeout = spec.timeout_seconds ? Seconds(*spec.timeout_seconds) : rte::settings::timeout.seconds();
    const OpenPort port(runtime.ports);
    rte::trace("spawning {}", quote(programs.front().command));
    job = runtime.manager.launch(spec, port.name());
    comm::Meeting meeting = co_await meet_children(runtime, job, port.name(), std::move(side), timeout, cancellation);
    if (confirms) job->confirm();
    co_return meeting;
  } catch (const Error& error) {
    if (job) job->cancel();
    if (!is_set(cancellation)) throw as_spawn_error(error);
  }
  job.reset();
  co_return comm::Meeting();
}

/// When an ordinary job of several ranks fails, only its process manager can be sure which of them was the first.
void let_manager_name_the_cause(const comm::Communicator& children, std::shared_ptr<rte::LaunchedJob> launched) {
  if (children.remote_group().size() < 2 || is_resilient(children.remote_group().at(0).job)) return;
  const comm::Locked locked(children.engine().progress_lock());
  children.context().jobs().at(children.remote_group().at(0).job)->managers_cause = [launched = std::move(launched)] {
    const std::shared_ptr<const rte::JobStatus> status = launched->status();
    return status->failure ? std::optional<std::string>(status->failure->what()) : std::nullopt;
  };
}

}  // namespace

comm::Task<comm::Side> gather_parents(comm::Task<comm::Side> gathering,
                                      const std::vector<rte::ProgramRequest>& programs, SpawnCounts& counts) {
  for (const rte::ProgramRequest& program : programs) counts.asked.push_back(program.max_processes);
  try {
    co_return co_await gathering;
  } catch (const Error& error) {
    throw as_spawn_error(error);
  }
}

comm::Task<Spawned> spawn(Runtime& runtime, comm::Side side, int root, const std::vector<rte::ProgramRequest>& programs,
                          SpawnCounts& counts, Cancellation cancellation) {
  Spawned spawned;
  // If the root dies before the other parents have heard of the children, and those parents go on, the children would
  // wait for them for ever. The process manager ends a job that is not confirmed.
  const bool confirms_early = !side.communicator->context().has_resilient_members();
  const std::function meet = [&](comm::MemberList own) {
    return launch(runtime, programs, std::move(own), confirms_early, cancellation, spawned.job);
  };
  // Every rank fills an array of error codes, whose length only the root knows.
  comm::Joined joined = co_await comm::join_sides(side, root, meet, &counts.asked);
  if (spawned.job && !confirms_early) spawned.job->confirm();
  // The program may die as soon as it has its children.
  if (spawned.job) co_await comm::until([&] { return spawned.job->is_confirmed(); });
  runtime.has_spawned = true;
  counts.started = std::move(joined.notes);
  spawned.is_cancelled = counts.started.empty();
  if (spawned.is_cancelled) co_return spawned;
  spawned.children = std::move(joined.inter);
  if (spawned.job && spawned.children) let_manager_name_the_cause(*spawned.children, spawned.job);
  if (std::ranges::all_of(counts.started, [](int count) { return count == 0; })) {
    spawned.children = std::make_shared<comm::Communicator>(
        runtime.engine, joined.context, side.communicator->local_group(), comm::Communicator::ToNobody());
  }
  co_return spawned;
}

}  // namespace libdpm::dpm
