#pragma once

#include "comm/construct/derive.hpp"

namespace libdpm::comm {

/// The members, local ones first, whose jobs this process knows to have failed.
Group failed_members(const Communicator& communicator);

/// A communicator of the jobs that still run, collective over those. Null if that leaves a remote group empty.
CommunicatorPtr shrink(Communicator& original, const Problem& problem);

}  // namespace libdpm::comm
