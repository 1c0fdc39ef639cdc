#include "dpm/slots.hpp"

#include <vector>

#include "comm/native/native_mpi.hpp"
#include "comm/native/world.hpp"
#include "rte/allocation/first_launcher.hpp"
#include "rte/client/slot_requests.hpp"

namespace libdpm::dpm {

void share_launcher_options() {
  if (!rte::must_share_launcher_options()) return;
  Bytes offer = rte::offer_launcher_options();
  struct {
    int size;
    int rank;
  } best{static_cast<int>(offer.size()), comm::world().self.rank};
  NATIVE_CALL(MPI_Allreduce, MPI_IN_PLACE, &best, 1, MPI_2INT, MPI_MAXLOC, comm::world().comm);
  if (best.size == 0) return;
  offer.resize(best.size);
  NATIVE_CALL(MPI_Bcast, offer.data(), best.size, MPI_BYTE, best.rank, comm::world().comm);
  rte::accept_launcher_options(offer);
}

void release_slots(const Runtime& runtime, const comm::Communicator& disconnected) {
  if (!runtime.has_spawned) return;
  const JobId own = runtime.engine.self().job;
  std::vector<JobId> parted;
  {
    const comm::Locked locked(disconnected.engine().progress_lock());
    for (const auto& [id, job] : disconnected.context().jobs()) {
      if (job->users == 0 && id != own) parted.push_back(id);
    }
  }
  // The manager knows which of them are this job's children.
  if (!parted.empty()) rte::release_slots(own, parted);
}

}  // namespace libdpm::dpm
