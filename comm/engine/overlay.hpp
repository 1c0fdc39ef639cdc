#pragma once

// Who knows and watches whom, so that no rank needs an address or a socket for each of its peers. These are rules
// without I/O. A "place" is a position in a group.

#include <optional>
#include <vector>

#include "group/group.hpp"

namespace libdpm::comm {

/// The places whose addresses a member of a ring knows: those a power of two away, and its neighbours in the tree that
/// collectives use. Each of them knows it in turn.
std::vector<int> ring_neighbours(int place, int size);

/// The neighbour to ask for an address. It is at most a third as far from the target.
int next_hop(int place, int target, int size);

/// Each rank of a side gets a different guide to the other side's ring, so that inquiries spread. It finds that guide
/// through the guide of its introducer, which is one hop from it. Rank 0 has no introducer.
int introducer_of(int rank);
std::vector<int> introduced_by(int rank, int size);

/// The member of `job` that a member of a communicator links to, to learn of the ends in that job. `everyone` leaves
/// out the ranks of a resilient job that have ended.
///
/// In its own job, that is its parent in a tree. In another job it may be nobody: few enough watch a job that none of
/// its members has many watchers, and they spread the news over their tree. But every rank of a resilient job watches,
/// since it may be the last to leave, and then only its own Goodbye can tell that it has not failed.
std::optional<ProcessName> member_to_watch(const Group& everyone, ProcessName self, JobId job);

}  // namespace libdpm::comm
