#include "dpm/leaving.hpp"

#include <algorithm>
#include <list>

#include "comm/native/native_mpi.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"
#include "rte/base/log.hpp"

namespace libdpm::dpm {
namespace {

using comm::Expecting;
using comm::Locked;
using comm::ProgressEngine;

void await_own_job(ProgressEngine* engine, const comm::World& world) {
  if (world.natives.count == 1) return;
  MPI_Request request = MPI_REQUEST_NULL;
  NATIVE_CALL(MPI_Ibarrier, world.comm, &request);
  comm::native_request(request).finish(engine, Expecting::processes);
}

/// A disconnect barrier with every peer that may still lack something of ours. All start before any is waited for.
void part_from_peers(ProgressEngine& engine) {
  std::list<comm::Operation> flushes;
  std::set<comm::PeerRef> owed;
  {
    const Locked locked(engine.progress_lock());
    engine.set_leaving();
    for (const auto& [id, context] : engine.contexts()) {
      owed.insert(context->talked_to().begin(), context->talked_to().end());
      if (!context->jobs().empty()) context->disconnect();
    }
    for (const comm::PeerRef& peer : engine.network().peers()) {
      if (owed.contains(peer)) {
        engine.flush(*peer, comm::PacketKind::leaving, flushes.emplace_back());
      } else if (peer->connection.is_open()) {
        engine.notify(*peer, comm::PacketKind::leaving, 0);
      }
    }
  }
  rte::trace("finalizing: waiting for {} peers", flushes.size());
  comm::wait_until(
      engine,
      [&] {
        const Locked locked(engine.progress_lock());
        while (!flushes.empty() && flushes.front().is_done()) flushes.pop_front();
        if (!flushes.empty()) return false;
        std::erase_if(owed, [](const comm::PeerRef& peer) { return !peer->connection.has_rendezvous_sends(); });
        return owed.empty();
      },
      Expecting::processes);
}

void say_goodbye(ProgressEngine& engine) {
  {
    const Locked locked(engine.progress_lock());
    engine.network().say_goodbye();
  }
  // Only a peer that has stopped reading makes this wait.
  const Deadline deadline = deadline_after(Seconds(1));
  comm::wait_until(
      engine,
      [&] {
        const Locked locked(engine.progress_lock());
        return engine.network().is_flushed() || Clock::now() >= deadline;
      },
      Expecting::processes);
}

/// Not every rank watches every job. One that cannot be reached in time will see this one fail instead.
void link_to_jobs(ProgressEngine& engine, const Group& group, std::span<const JobId> jobs) {
  const auto lacks_link = [&](JobId id) {
    const std::shared_ptr<comm::Job> job = engine.network().known_job(id);
    if (!job || !job->is_running() || job->linked_peer() != nullptr) return false;
    const Group members = members_of_job(group, id);
    for (int place = 0; place < members.size(); ++place) {
      if (!job->is_running(members.at(place).rank)) continue;
      job->peer(members.at(place).rank).watch();
      return true;
    }
    return false;
  };
  const Deadline deadline = deadline_after(Seconds(2));
  comm::wait_until(
      engine,
      [&] {
        const Locked locked(engine.progress_lock());
        return std::ranges::count_if(jobs, lacks_link) == 0 || Clock::now() >= deadline;
      },
      Expecting::processes);
}

}  // namespace

// Jobs end as a whole, so one Goodbye speaks for all ranks: none is said before the first barrier. And no rank stops
// listening before the second, so whoever finds one gone already has a Goodbye waiting. A rank of a resilient job has
// no such barriers, and leaves alone.
void finalize(Runtime* runtime, const comm::World& world) {
  ProgressEngine* const engine = runtime != nullptr ? &runtime->engine : nullptr;
  if (engine != nullptr) {
    runtime->ports.close_all();
    comm::wait_until(
        engine, [&] { return comm::are_all_sides_watching(*engine); }, Expecting::processes);
    part_from_peers(*engine);
  }
  await_own_job(engine, world);
  if (engine != nullptr) say_goodbye(*engine);
  await_own_job(engine, world);
  if (engine != nullptr) engine->stop();
}

void abort_jobs(ProgressEngine& engine, const Group& group, int code) {
  const JobId own = engine.self().job;
  std::vector<JobId> others = group.jobs();
  std::erase(others, own);
  if (others.empty()) return;
  link_to_jobs(engine, group, others);
  // This job hears last. A job that saw it end first would hang up, and never read the order.
  const Locked locked(engine.progress_lock());
  engine.network().send_abort(others, code);
  if (!is_resilient(own)) engine.network().send_abort(std::span(&own, 1), code);
}

}  // namespace libdpm::dpm
