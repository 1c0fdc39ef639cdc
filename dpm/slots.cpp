#include "dpm/slots.hpp"

#include <atomic>
#include <set>

#include "comm/engine/engine.hpp"
#include "comm/host/host.hpp"
#include "comm/host/world.hpp"
#include "rte/launch/slot_requests.hpp"
#include "rte/placement/first_launcher.hpp"

namespace libdpm::dpm {
namespace {

std::atomic<bool> has_spawned = false;

}  // namespace

void share_launcher_options() {
  if (!rte::must_share_launcher_options()) return;
  Bytes offer = rte::offer_launcher_options();
  struct {
    int size;
    int rank;
  } best{static_cast<int>(offer.size()), comm::world().self.rank};
  HOST_CALL(MPI_Allreduce, MPI_IN_PLACE, &best, 1, MPI_2INT, MPI_MAXLOC, comm::world().comm);
  if (best.size == 0) return;
  offer.resize(best.size);
  HOST_CALL(MPI_Bcast, offer.data(), best.size, MPI_BYTE, best.rank, comm::world().comm);
  rte::accept_launcher_options(offer);
}

void note_spawn() { has_spawned = true; }

void release_slots(const comm::Communicator& disconnected) {
  if (!has_spawned) return;
  std::set<JobId> parted;
  for (const Group* group : {&disconnected.local_group(), &disconnected.remote_group()}) {
    for (const JobId job : group->jobs()) parted.insert(job);
  }
  parted.erase(comm::world().self.job);
  {
    const comm::Locked locked(comm::engine().monitor());
    for (const auto& [id, context] : comm::engine().contexts()) {
      if (context->is_retiring()) continue;
      for (const JobId job : context->membership().everyone.jobs()) parted.erase(job);
    }
  }
  // The manager knows which of them are this job's children.
  if (!parted.empty()) rte::release_slots(comm::world().self.job, {parted.begin(), parted.end()});
}

}  // namespace libdpm::dpm
