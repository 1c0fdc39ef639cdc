#include "dpm/leaving.hpp"

#include <algorithm>
#include <future>
#include <list>

#include "comm/host/host.hpp"
#include "comm/host/world.hpp"
#include "comm/run/steps.hpp"
#include "comm/transport/switchboard.hpp"
#include "dpm/names.hpp"
#include "dpm/runtime.hpp"
#include "group/algebra.hpp"
#include "rte/base/log.hpp"

namespace libdpm::dpm {
namespace {

using comm::engine;
using comm::Expecting;
using comm::Locked;

void await_own_job() {
  if (comm::world().size == 1) return;
  MPI_Request request = MPI_REQUEST_NULL;
  HOST_CALL(MPI_Ibarrier, comm::world().comm, &request);
  comm::host_request(request).finish(Expecting::processes);
}

/// Runs work on the helper thread, with the lock, and waits for it.
void on_helper(const std::function<void(comm::Switchboard&)>& work) {
  std::promise<void> done;
  engine().network().helper().loop().post([&] {
    {
      const Locked locked(engine().monitor());
      work(engine().network().switchboard());
    }
    done.set_value();
  });
  done.get_future().wait();
}

/// A disconnect barrier with every peer that may still lack something of ours. All start before any is waited for.
void part_from_peers() {
  std::list<comm::Operation> flushes;
  std::unordered_set<comm::Peer*> owed;
  std::vector<std::shared_ptr<comm::Job>> jobs;
  {
    const Locked locked(engine().monitor());
    engine().set_leaving();
    for (const auto& [id, context] : engine().contexts()) {
      owed.insert(context->talked_to().begin(), context->talked_to().end());
      if (!context->jobs().empty()) context->retire();
    }
    for (const auto& [id, job] : engine().network().running_jobs()) {
      jobs.push_back(job);
      for (auto& [rank, peer] : job->peers) {
        if (owed.contains(&peer)) {
          engine().flush(peer, comm::PacketKind::leaving, flushes.emplace_back());
        } else if (peer.link != nullptr) {
          engine().notify(peer, comm::PacketKind::leaving, 0);
        }
      }
    }
  }
  rte::trace("finalizing: waiting for {} peers", flushes.size());
  const auto is_sending = [&](const std::shared_ptr<comm::Job>& job) {
    return std::ranges::any_of(job->in_flight, [](const comm::Shipment& shipment) { return shipment.is_rendezvous; });
  };
  comm::wait_until(
      [&] {
        const Locked locked(engine().monitor());
        if (!std::ranges::all_of(flushes, &comm::Operation::is_done) || std::ranges::any_of(jobs, is_sending))
          return false;
        jobs.clear();
        return true;
      },
      Expecting::processes);
}

void say_goodbye() {
  on_helper([](comm::Switchboard& switchboard) { switchboard.say_goodbye(); });
  // Only a peer that has stopped reading makes this wait.
  const Deadline deadline = deadline_after(Seconds(1));
  bool is_flushed = false;
  comm::wait_until(
      [&] {
        on_helper([&](comm::Switchboard& switchboard) { is_flushed = switchboard.is_flushed(); });
        return is_flushed || Clock::now() >= deadline;
      },
      Expecting::processes);
}

/// Not every rank watches every job. One that cannot be reached in time will see this one fail instead.
void link_to_jobs(const Group& group, std::span<const JobId> jobs) {
  const auto lacks_link = [&](JobId id) {
    const std::shared_ptr<comm::Job> job = engine().network().known_job(id);
    if (!job || !job->is_running() || job->open_links > 0) return false;
    engine().network().watch(job->peer(members_of_job(group, id).at(0).rank));
    return true;
  };
  const Deadline deadline = deadline_after(Seconds(2));
  comm::wait_until(
      [&] {
        const Locked locked(engine().monitor());
        return std::ranges::count_if(jobs, lacks_link) == 0 || Clock::now() >= deadline;
      },
      Expecting::processes);
}

}  // namespace

// Jobs end as a whole, so one Goodbye speaks for all ranks: none is said before the first barrier. And no rank stops
// listening before the second, so whoever finds one gone already has a Goodbye waiting.
void finalize() {
  const bool has_engine = comm::Engine::running() != nullptr;
  release_names();
  if (Runtime* started = running_runtime()) started->ports.close_all();
  if (has_engine) {
    comm::wait_until(comm::are_all_sides_watching, Expecting::processes);
    part_from_peers();
  }
  await_own_job();
  if (has_engine) say_goodbye();
  await_own_job();
  if (has_engine) engine().stop();
}

void abort_jobs(const Group& group, int code) {
  const JobId own = engine().self().job;
  std::vector<JobId> others = group.jobs();
  std::erase(others, own);
  if (others.empty()) return;
  link_to_jobs(group, others);
  // This job hears last. A job that saw it end first would hang up, and never read the order.
  on_helper([&](comm::Switchboard& switchboard) {
    switchboard.send_abort(others, code);
    switchboard.send_abort(std::span(&own, 1), code);
  });
}

}  // namespace libdpm::dpm
