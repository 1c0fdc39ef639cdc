#include "dpm/slots.hpp"

#include <atomic>
#include <vector>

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
  std::vector<JobId> parted;
  {
    const comm::Locked locked(comm::engine().monitor());
    for (const auto& [id, job] : disconnected.context().jobs()) {
      if (job->users == 0 && id != comm::world().self.job) parted.push_back(id);
    }
  }
  // The manager knows which of them are this job's children.
  if (!parted.empty()) rte::release_slots(comm::world().self.job, parted);
}

}  // namespace libdpm::dpm
