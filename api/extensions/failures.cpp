// Living with failed peers. A communicator of the host's has none: its members end together.

#include "api/calls/constructors.hpp"
#include "api/extensions/public.hpp"
#include "api/objects/groups.hpp"
#include "comm/construct/shrink.hpp"
#include "comm/host/host.hpp"

using namespace libdpm;
using namespace libdpm::api;

int DPM_Comm_get_failed(MPI_Comm comm, MPI_Group* failed) {
  return guard(__func__, CommErrors(comm), [&] {
    if (comm == MPI_COMM_NULL) fail(Failure::comm, "the communicator is MPI_COMM_NULL");
    require(failed, "failed");
    const Spanning* ours = Spanning::find(comm);
    *failed = SpanningGroup::publish(ours != nullptr ? comm::failed_members(ours->communicator()) : Group());
  });
}

int DPM_Comm_shrink(MPI_Comm comm, MPI_Comm* result) {
  const Spanning* ours = Spanning::find(comm);
  // Unlike a duplicate, a split leaves attributes and topology behind.
  if (ours == nullptr) return HOST(MPI_Comm_split)(comm, 0, 0, result);
  return guard(__func__, *ours, [&] {
    construct(
        *ours, result, [] {},
        [&](const comm::Problem& problem) { return comm::shrink(ours->communicator(), problem); });
  });
}
