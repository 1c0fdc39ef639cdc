#pragma once

// A look for a message from a process that has finalized is no mistake: a program may well check for one that is
// optional. But a child that polls its parent for work, after the parent has finalized, would never end.

#include "comm/communicator.hpp"

namespace libdpm::dpm {

/// Call it before the program's first poll.
void note_parents(const Group& parents);

/// The program has polled for a message from `source`, a member or comm::any, and all that could send it have
/// finalized. True if they are its parents, and it has been doing so for too long.
bool polls_parents_in_vain(const comm::Communicator& communicator, int source);

}  // namespace libdpm::dpm
