#include "api/objects/groups.hpp"

#include <memory>

#include "comm/native/native_mpi.hpp"
#include "comm/native/world.hpp"
#include "group/algebra.hpp"

namespace libdpm::api {

MPI_Group SpanningGroup::publish(Group members) {
  const ProcessName self = comm::world().self;
  if (is_subset(members, Group(comm::world().natives))) return comm::native_group_of(members);
  const MPI_Group handle = comm::native_group_of(Group(Run{self.job, self.rank, 1}));
  table.insert(handle, new SpanningGroup(std::move(members)));
  return handle;
}

void SpanningGroup::free(MPI_Group& handle) {
  const std::unique_ptr<SpanningGroup> group(find(handle));
  table.erase(handle, group.get());
  NATIVE_CALL(MPI_Group_free, &handle);
}

Group group_of(MPI_Group handle) {
  if (handle == MPI_GROUP_NULL) fail(Failure::group, "the group is MPI_GROUP_NULL");
  const SpanningGroup* ours = SpanningGroup::find(handle);
  return ours != nullptr ? ours->members() : comm::members_of(handle);
}

int compare_groups(const Group& first, const Group& second) {
  if (first == second) return MPI_IDENT;
  return first.size() == second.size() && is_subset(first, second) ? MPI_SIMILAR : MPI_UNEQUAL;
}

}  // namespace libdpm::api
