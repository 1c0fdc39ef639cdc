#pragma once

// Two groups that have no communicator in common become an intercommunicator. Each is a Side.

#include <functional>

#include "comm/construct/derive.hpp"
#include "comm/construct/member_list.hpp"

namespace libdpm::comm {

/// What a root has found out about the other side.
struct Meeting {
  ContextId context;
  /// Empty if there is nobody to meet after all.
  MemberList others;
  /// Whatever else the root has to tell its own side.
  std::vector<std::int32_t> notes;

  void serialize(auto& archive) { archive(context, others, notes); }
};

/// The ranks of an intracommunicator, in the middle of one collective call.
struct Side {
  CommunicatorPtr communicator;
  Scope scope;
};

/// The ranks of a native communicator, once each can reach the others, and a context id that they may use.
struct ExchangedAddresses {
  Group members;
  ContextId context;
};

/// Fails on every rank if any has a problem. A rank whose engine could not start passes null, and that as its problem.
Task<ExchangedAddresses> exchange_addresses(ProgressEngine* engine, MPI_Comm native_communicator, Problem problem);

/// Each starts a call, and fails on every rank if any has a problem. The communicator is not used again once they have
/// returned, so other collectives may follow at once.
Task<Side> gather_side(CommunicatorPtr communicator, Problem problem);
Task<Side> gather_side(ProgressEngine* engine, MPI_Comm native_communicator, Problem problem);

/// This process by itself.
Side side_of_one(ProgressEngine& engine);

struct Joined {
  /// Null if there was nobody to meet.
  CommunicatorPtr inter;
  std::vector<std::int32_t> notes;
  /// The meeting's.
  ContextId context;
};

/// Has the root meet the other side, and gives all ranks the outcome, whether that is a communicator or an Error.
/// The task of `meet` runs in_background(). All get the root's `request` with either outcome, unless the root dies.
Task<Joined> join_sides(Side side, int root, std::function<Task<Meeting>(MemberList own)> meet,
                        std::vector<int>* request = nullptr);

/// Whether each side that this process has joined knows how to notice its end. Until then it must not exit, since a
/// socket that refuses cannot say whether its owner finalized or died. Nor must it while another member may still ask
/// it for the verdict of a vote, which this waits for too.
bool are_all_sides_watching(ProgressEngine& engine);

}  // namespace libdpm::comm
