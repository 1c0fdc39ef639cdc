#pragma once

// How an intracommunicator comes by its Tuning. One that brings processes together surveys them, and one that derives
// from another works its own out from that one's.

#include "comm/communicator/communicator.hpp"
#include "comm/construct/census.hpp"

namespace libdpm::comm {

using TuningPtr = std::shared_ptr<const Tuning>;

/// This process's entry, among that many members. Throws an Error if DPM_COLLECTIVES is bad.
Census own_census(int members);

/// The Tuning of all the members of both groups, given their census. It is collective, but communicates only if they
/// are on several hosts. It throws on all survivors or on none.
TuningPtr survey_members(Communicator& communicator, const Census& census);

/// For `part`, all of whose members are in `whole`. Null if the tuning of that is.
TuningPtr tuning_for(const Group& part, const Group& whole, const TuningPtr& tuning);

/// A new intracommunicator of some of another's members.
CommunicatorPtr make_subset(const Communicator& original, ContextId context, const Group& members);

}  // namespace libdpm::comm
