#include "comm/native/world.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

#include "comm/native/native_mpi.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

World the_world;

}  // namespace

void open_world(const std::optional<rte::LaunchEnvironment>& launch, MPI_Comm comm, MPI_Comm self_comm) {
  open_private_self(self_comm);
  the_world.comm = comm;
  the_world.self_comm = self_comm;
  NATIVE_CALL(MPI_Comm_rank, comm, &the_world.self.rank);
  NATIVE_CALL(MPI_Comm_size, comm, &the_world.size);
  NATIVE_CALL(MPI_Comm_group, comm, &the_world.group);
  if (the_world.size > largest_open_side) NATIVE_CALL(MPI_Comm_dup, comm, &the_world.copy);
  the_world.self.job = launch ? launch->job : new_job_id();
  if (!launch) NATIVE_CALL(MPI_Bcast, &the_world.self.job, sizeof(JobId), MPI_BYTE, 0, comm);
  the_world.natives = {the_world.self.job, 0, the_world.size};
  if (!launch || !is_resilient(launch->job)) return;
  if (the_world.size > 1) fail(Failure::other, "a rank of a resilient job must not be started by another launcher");
  the_world.self.rank = the_world.natives.first = launch->rank;
  the_world.size = launch->size;
}

void close_world() {
  NATIVE_CALL(MPI_Group_free, &the_world.group);
  if (the_world.copy != MPI_COMM_NULL) NATIVE_CALL(MPI_Comm_free, &the_world.copy);
  close_private_self();
}

bool is_world_open() { return the_world.group != MPI_GROUP_NULL; }

const World& world() {
  if (!is_world_open())
    fail(Failure::other, "libdpm serves this call only between MPI_Init and MPI_Finalize, or in a session");
  return the_world;
}

Group members_of(MPI_Group group) {
  int size = 0;
  NATIVE_CALL(MPI_Group_size, group, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> world_ranks(size);
  if (size > 0) NATIVE_CALL(MPI_Group_translate_ranks, group, size, ranks.data(), world().group, world_ranks.data());
  if (std::ranges::count(world_ranks, MPI_UNDEFINED) > 0) {
    fail(Failure::other,
         "without MPI_Init, several processes can make this call only if a communicator was made from "
         "all of mpi://WORLD before any made a dynamic process call");
  }
  return select(Group(world().natives), world_ranks);
}

Group members_of_communicator(MPI_Comm comm) {
  const auto [job, rank] = world().self;
  if (comm == MPI_COMM_WORLD) return Group(world().natives);
  if (comm == MPI_COMM_SELF) return Group(Run{job, rank, 1});
  MPI_Group group = MPI_GROUP_NULL;
  NATIVE_CALL(MPI_Comm_group, comm, &group);
  Group members = members_of(group);
  NATIVE_CALL(MPI_Group_free, &group);
  return members;
}

MPI_Group native_group_of(const Group& group) {
  // Even MPI_GROUP_EMPTY must come from the native MPI: Open MPI counts the references to it, and the program frees
  // this one.
  const auto ranges = std::make_unique<int[][3]>(group.runs().size());
  int count = 0;
  for (const Run& run : group.runs()) {
    const int first = run.first - world().natives.first;
    std::ranges::copy(std::array{first, first + run.count - 1, 1}, ranges[count++]);
  }
  MPI_Group result = MPI_GROUP_NULL;
  NATIVE_CALL(MPI_Group_range_incl, world().group, count, ranges.get(), &result);
  return result;
}

void make_native_progress() {
  if (!is_world_open()) return;
  // MPICH makes no progress in a probe on a communicator of one rank, nor in one that finds a message.
  constexpr int unlikely_tag = 32761;
  int has_message = 0;
  NATIVE(MPI_Iprobe)(the_world.native_rank(), unlikely_tag, the_world.comm, &has_message, MPI_STATUS_IGNORE);
}

}  // namespace libdpm::comm
