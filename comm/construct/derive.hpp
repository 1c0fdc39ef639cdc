#pragma once

// Communicators made from one other. Each function is collective over it, unless it says otherwise, and gives null to
// a rank that is left out.
//
// A rank that cannot go through with the call still takes part, with its problem, and then all fail together. If a job
// fails during the call, either all survivors succeed or none does: see vote.hpp.

#include <optional>

#include "comm/communicator/communicator.hpp"
#include "comm/run/problem.hpp"
#include "comm/run/task.hpp"

namespace libdpm::comm {

Task<CommunicatorPtr> duplicate(CommunicatorPtr original, Problem problem);

/// For a constructor's further steps. If `work` throws on any rank, this throws on all, and gives each its own error if
/// it has one.
void succeed_together(Communicator& communicator, const std::function<void()>& work);

/// The order is the same on all ranks even if both groups give the same `high`.
CommunicatorPtr merge(Communicator& inter, bool high, const Problem& problem);

/// A rank with no colour is left out.
CommunicatorPtr split(Communicator& original, std::optional<std::int64_t> colour, int key, const Problem& problem);

/// As MPI_Comm_create: on an intracommunicator, ranks may give different groups that do not overlap.
CommunicatorPtr create(Communicator& original, const Group& group, Problem problem);

/// Collective over the group alone.
CommunicatorPtr create_group(Communicator& original, const Group& group, int tag, const Problem& problem);

/// Gives an intracommunicator that derives from no other its Tuning. It fails on all survivors or on none.
void survey(Communicator& intra, const Problem& problem = {});

}  // namespace libdpm::comm
