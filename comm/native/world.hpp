#pragma once

#include <mpi.h>

#include "group/group.hpp"
#include "rte/job/launch_environment.hpp"

namespace libdpm::comm {

/// Up to this size, the ranks of a native communicator tell everybody their addresses. A larger one forms a ring: see
/// comm/engine/overlay.hpp.
inline constexpr int largest_open_side = 32;

/// This process's place in its job, between MPI_Init and MPI_Finalize.
struct World {
  ProcessName self;
  int size = 0;
  /// The ranks that share this one's native MPI: all of the job, or in a resilient job this one alone.
  Run natives;
  /// The native MPI_COMM_WORLD and MPI_COMM_SELF, or what stands for them in a program that has only sessions.
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm self_comm = MPI_COMM_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  /// A duplicate of MPI_COMM_WORLD that the program never sees, if the job is large enough to form rings.
  MPI_Comm copy = MPI_COMM_NULL;

  int native_rank() const { return self.rank - natives.first; }
};

/// Collective over `comm`, unless a process manager has named the job.
void open_world(const std::optional<rte::LaunchEnvironment>& launch, MPI_Comm comm = MPI_COMM_WORLD,
                MPI_Comm self_comm = MPI_COMM_SELF);
void close_world();
bool is_world_open();

/// Throws an Error outside that time.
const World& world();

/// The members of one of the native groups, or of its communicators.
Group members_of(MPI_Group group);
Group members_of_communicator(MPI_Comm comm);

/// A new native group. All members are among World::natives.
MPI_Group native_group_of(const Group& group);

/// Lets the native MPI move its own requests along, without completing any.
void make_native_progress();

}  // namespace libdpm::comm
