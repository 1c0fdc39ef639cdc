// Constructors whose result may span jobs although none of a rank's own arguments does.

#include "api/calls/dynamic.hpp"
#include "api/calls/messages.hpp"
#include "api/calls/sessions.hpp"
#include "api/entry/export.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/info.hpp"
#include "comm/construct/bridge.hpp"
#include "comm/construct/from_group.hpp"
#include "comm/native/world.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"

namespace libdpm::api {
namespace {

using comm::Bridge;
using comm::Problem;

Bridge checked_bridge(MPI_Comm peer, int other_leader, int tag) {
  check_tag(tag);
  if (const Spanning* ours = Spanning::find(peer)) {
    member_for(other_leader, ours->communicator());
    return {ours->shared_communicator(), other_leader, tag};
  }
  if (peer == MPI_COMM_NULL) fail(Failure::comm, "the peer communicator is MPI_COMM_NULL");
  int is_inter = 0;
  int size = 0;
  NATIVE_CALL(MPI_Comm_test_inter, peer, &is_inter);
  (is_inter ? NATIVE(MPI_Comm_remote_size) : NATIVE(MPI_Comm_size))(peer, &size);
  if (other_leader < 0 || other_leader >= size)
    fail(Failure::rank, "rank {} is not in a group of {}", other_leader, size);
  return {peer, other_leader, tag};
}

/// A native communicator, for the length of one call.
struct Temporary {
  Temporary() = default;
  Temporary(const Temporary&) = delete;
  ~Temporary() {
    if (handle != MPI_COMM_NULL) NATIVE(MPI_Comm_free)(&handle);
  }

  MPI_Comm handle = MPI_COMM_NULL;
};

/// Leaders that share a native communicator meet through the native MPI_Intercomm_create, since any message
/// of ours on it could match a receive of the program's. A leader whose group spans jobs comes to that call alone. This
/// is the next step on the result: it tells each group about the other.
struct Introduction {
  int leader = 0;
  int spans = 0;

  Introduction swap(MPI_Comm inter) const {
    Introduction theirs;
    NATIVE_CALL(MPI_Allreduce, this, &theirs, 2, MPI_INT, MPI_MAX, inter);
    return theirs;
  }
};

/// Only at the leader of a spanning group.
Bridge bridge_through_native_mpi(const Bridge& asked, Temporary& inter) {
  StandIn alone;
  alone.reserve(comm::private_self());
  MPI_Comm made = MPI_COMM_NULL;
  NATIVE_CALL(MPI_Intercomm_create, alone.get(), 0, std::get<MPI_Comm>(asked.communicator), asked.other_leader,
              asked.tag, &made);
  inter.handle = made;
  return {made, Introduction{.spans = 1}.swap(made).leader};
}

/// `find_bridge` is for the leader, and throws for bad arguments.
void create_spanning(MPI_Comm local, int leader, MPI_Comm* result, auto&& find_bridge) {
  const int size = intra_size(local);
  if (leader < 0 || leader >= size) fail(Failure::rank, "the local leader {} is not in a group of {}", leader, size);
  std::optional<Bridge> bridge;
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    if (rank_in(local) == leader) bridge = find_bridge();
    require(result, "newintercomm") = MPI_COMM_NULL;
    stand_in.reserve(local);
  });
  comm::Task<comm::Side> gathering = gather_side(local, problem);
  comm::CommunicatorPtr inter = comm::join_over_bridge(running_engine(), std::move(gathering), leader, bridge);
  *result = Spanning::publish(std::move(stand_in), std::move(inter));
}

/// Whether the native MPI would take these two arguments. It is left to report them in its own words.
bool is_valid_native_side(MPI_Comm local, int leader) {
  int is_inter = 0;
  int size = 0;
  return local != MPI_COMM_NULL && NATIVE(MPI_Comm_test_inter)(local, &is_inter) == MPI_SUCCESS && !is_inter &&
         NATIVE(MPI_Comm_size)(local, &size) == MPI_SUCCESS && leader >= 0 && leader < size;
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

/// A native communicator with those members of a group that share it, for the length of one call.
class NativeMembers {
 public:
  NativeMembers(const Group& group, const char* tag) {
    const Group natives = intersect(group, Group(comm::world().natives));
    // Open MPI 5 needs a PMIx server even for a group of one, and a resilient job's rank has none.
    if (natives.size() == 1) {
      alone_.reserve(comm::private_self());
      return;
    }
    MPI_Group members = comm::native_group_of(natives);
    const int code = NATIVE(MPI_Comm_create_from_group)(members, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm_.handle);
    NATIVE_CALL(MPI_Group_free, &members);
    comm::check_native(code, "MPI_Comm_create_from_group");
  }

  MPI_Comm get() const { return alone_.get() != MPI_COMM_NULL ? alone_.get() : comm_.handle; }

 private:
  StandIn alone_;
  Temporary comm_;
};

/// Errors go to the handler that the new communicator was to have.
int guard_with(const char* call, MPI_Errhandler handler, auto&& work) {
  StandIn carrier;
  const Problem problem = problem_of([&] { carrier.reserve(comm::private_self()); });
  if (problem) return CommErrors().raise(call, *problem);
  if (NATIVE(MPI_Comm_set_errhandler)(carrier.get(), handler) != MPI_SUCCESS) {
    return CommErrors().raise(call, {Failure::argument, "the error handler is not one for communicators"});
  }
  return guard(call, CommErrors(carrier.get()), [&] { work(carrier.get()); });
}

comm::CommunicatorPtr from_group(const Group& group, const char* tag, const Problem& problem) {
  const NativeMembers natives(group, tag);
  const Problem cannot_meet = prepare_to_meet({});
  comm::exchange_addresses(running_engine(), natives.get(), cannot_meet)
      .finish(running_engine(), comm::Expecting::data);
  return comm::create_from_group(engine(), group, tag, problem);
}

void create_from_group(const Group& group, const char* tag, MPI_Info info, MPI_Comm model, MPI_Comm* result) {
  require(tag, "stringtag");
  require(result, "newcomm") = MPI_COMM_NULL;
  if (!group.rank_of(comm::world().self)) return;
  StandIn stand_in;
  comm::CommunicatorPtr made = from_group(group, tag, problem_of([&] { stand_in.reserve(model); }));
  *result = Spanning::publish(std::move(stand_in), std::move(made), read_info(info));
}

Bridge bridge_to(const Group& remote, int other_leader, const char* tag) {
  if (other_leader < 0 || other_leader >= remote.size()) {
    fail(Failure::rank, "the remote leader {} is not in a group of {}", other_leader, remote.size());
  }
  const ProcessName other = remote.at(other_leader);
  std::array leaders{comm::world().self, other};
  std::ranges::sort(leaders);
  return {from_group(Group::of(leaders), tag, {}), leaders[1] == other};
}

/// For a local native group: whether the remote one, which only the leader knows, is ours. Bad arguments give
/// false, and are left for the native MPI to report.
bool is_remote_ours(MPI_Group local, int leader, MPI_Group remote, const char* tag) {
  int size = 0;
  int rank = MPI_UNDEFINED;
  if (local == MPI_GROUP_NULL || tag == nullptr || NATIVE(MPI_Group_size)(local, &size) != MPI_SUCCESS) return false;
  NATIVE(MPI_Group_rank)(local, &rank);
  if (rank == MPI_UNDEFINED || leader < 0 || leader >= size) return false;
  Temporary members;
  int is_ours = SpanningGroup::find(remote) != nullptr;
  return NATIVE(MPI_Comm_create_from_group)(local, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &members.handle) ==
             MPI_SUCCESS &&
         NATIVE(MPI_Bcast)(&is_ours, 1, MPI_INT, leader, members.handle) == MPI_SUCCESS && is_ours;
}

void create_from_groups(MPI_Group local, int leader, MPI_Group remote, int other_leader, const char* tag, MPI_Info info,
                        MPI_Comm model, MPI_Comm* result) {
  require(tag, "stringtag");
  const Group members = group_of(local);
  if (!members.rank_of(comm::world().self)) fail(Failure::group, "this process is not in the local group");
  if (leader < 0 || leader >= members.size()) {
    fail(Failure::rank, "the local leader {} is not in a group of {}", leader, members.size());
  }
  const bool leads = members.at(leader) == comm::world().self;
  const comm::CommunicatorPtr side = from_group(members, tag, {});
  std::optional<Bridge> bridge;
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    if (leads) bridge = bridge_to(group_of(remote), other_leader, tag);
    require(result, "newintercomm") = MPI_COMM_NULL;
    stand_in.reserve(model);
  });
  comm::CommunicatorPtr inter =
      comm::join_over_bridge(&engine(), comm::gather_side(side, prepare_to_meet(problem)), leader, bridge);
  *result = Spanning::publish(std::move(stand_in), std::move(inter), read_info(info));
}

#endif

}  // namespace

DPM_ENTRY(MPI_Intercomm_create,
          (MPI_Comm local, int leader, MPI_Comm peer, int other_leader, int tag, MPI_Comm* result)) {
  const auto leave_to_native_mpi = [&] {
    return NATIVE(MPI_Intercomm_create)(local, leader, peer, other_leader, tag, result);
  };
  const auto serve = [&](auto&& work) { return guard("MPI_Intercomm_create", CommErrors(local), work); };
  if (!comm::is_world_open()) return leave_to_native_mpi();

  Temporary native;
  int is_ours = Spanning::find(local) != nullptr;
  if (!is_ours) {
    if (!is_valid_native_side(local, leader)) return leave_to_native_mpi();
    // Only the leader knows the peer communicator.
    is_ours = Spanning::find(peer) != nullptr;
    if (const int code = NATIVE(MPI_Bcast)(&is_ours, 1, MPI_INT, leader, local); code != MPI_SUCCESS) return code;
  }
  if (is_ours) {
    return serve([&] {
      create_spanning(local, leader, result, [&] {
        const Bridge asked = checked_bridge(peer, other_leader, tag);
        return Spanning::find(peer) != nullptr ? asked : bridge_through_native_mpi(asked, native);
      });
    });
  }

  if (result == nullptr) return leave_to_native_mpi();
  // MPICH 5.0 leaves it as it was, and returns MPI_SUCCESS, once the program's own error handler has returned.
  *result = MPI_COMM_NULL;
  if (const int code = leave_to_native_mpi(); code != MPI_SUCCESS || *result == MPI_COMM_NULL) return code;
  return serve([&] {
    if (!Introduction{.leader = leader}.swap(*result).spans) return;
    native.handle = *result;
    create_spanning(local, leader, result, [&] { return Bridge{native.handle}; });
  });
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

DPM_ENTRY(MPI_Comm_create_from_group,
          (MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm* result)) {
  const SpanningGroup* ours = SpanningGroup::find(group);
  if (ours == nullptr) {
    const int code = notice_group(group);
    return code != MPI_SUCCESS ? code : NATIVE(MPI_Comm_create_from_group)(group, tag, info, handler, result);
  }
  return guard_with("MPI_Comm_create_from_group", handler,
                    [&](MPI_Comm model) { create_from_group(ours->members(), tag, info, model, result); });
}

DPM_ENTRY(MPI_Intercomm_create_from_groups,
          (MPI_Group local, int leader, MPI_Group remote, int other_leader, const char* tag, MPI_Info info,
           MPI_Errhandler handler, MPI_Comm* result)) {
  if (!comm::is_world_open() ||
      (SpanningGroup::find(local) == nullptr && !is_remote_ours(local, leader, remote, tag))) {
    return NATIVE(MPI_Intercomm_create_from_groups)(local, leader, remote, other_leader, tag, info, handler, result);
  }
  return guard_with("MPI_Intercomm_create_from_groups", handler, [&](MPI_Comm model) {
    create_from_groups(local, leader, remote, other_leader, tag, info, model, result);
  });
}

#endif

}  // namespace libdpm::api
