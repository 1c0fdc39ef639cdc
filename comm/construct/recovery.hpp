#pragma once

// ULFM's operations. They go on working on a communicator that is revoked, or has members that have failed.
//
// The collective ones are over the members that still run. They are matched in the order in which they start, whatever
// becomes of other collectives, and the helper thread carries them through.

#include "comm/construct/derive.hpp"

namespace libdpm::comm {

/// The members that this process knows to have failed, in the order in which it came to know.
Group failed_members(const Communicator& communicator);
/// The first of those, as many as the program has acknowledged.
Group acknowledged_members(const Communicator& communicator);
/// See EndedMembers::acknowledge.
int acknowledge_failures(Communicator& communicator, int count);

void revoke(Communicator& communicator);

struct AgreedFlag {
  /// The bitwise and of the flags that were contributed: on an intercommunicator, by the remote group.
  int flag = 0;
  /// A member's problem, or a failure that not every member had acknowledged. All have one, or none.
  Problem problem;
};

Task<AgreedFlag> agree_on_flag(CommunicatorPtr communicator, int flag, Problem problem);

/// A communicator of the members that still run. Null if that leaves a remote group empty.
Task<CommunicatorPtr> shrink(CommunicatorPtr original, Problem problem);

/// Gives every survivor the root's bytes, which are not empty, or else fails on every survivor.
Task<Bytes> broadcast_to_survivors(CommunicatorPtr communicator, int root, Bytes content);

}  // namespace libdpm::comm
