// Constructors whose result may span jobs although none of a rank's own arguments does.

#include "api/calls/dynamic.hpp"
#include "api/calls/messages.hpp"
#include "api/entry/export.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/info.hpp"
#include "comm/construct/bridge.hpp"
#include "comm/construct/from_group.hpp"
#include "comm/host/world.hpp"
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
  HOST_CALL(MPI_Comm_test_inter, peer, &is_inter);
  (is_inter ? HOST(MPI_Comm_remote_size) : HOST(MPI_Comm_size))(peer, &size);
  if (other_leader < 0 || other_leader >= size)
    fail(Failure::rank, "rank {} is not in a group of {}", other_leader, size);
  return {peer, other_leader, tag};
}

/// Whether any of the three communicators is ours. Collective over both groups, since a leader alone may know.
bool spans(MPI_Comm local, int leader, bool is_peer_ours, const std::optional<Bridge>& bridge) {
  const bool is_local_ours = Spanning::find(local) != nullptr;
  int verdict = is_local_ours || is_peer_ours;
  if (bridge && !is_peer_ours) {
    int theirs = 0;
    bridge->swap(comm::buffer_over(verdict), comm::buffer_over(theirs));
    verdict |= theirs;
  }
  if (!is_local_ours) HOST_CALL(MPI_Bcast, &verdict, 1, MPI_INT, leader, local);
  return verdict != 0;
}

/// False if the call is the host's to make.
bool create_inter(MPI_Comm local, int leader, MPI_Comm peer, int other_leader, int tag, MPI_Comm* result) {
  const int size = intra_size(local);
  if (leader < 0 || leader >= size) fail(Failure::rank, "the local leader {} is not in a group of {}", leader, size);
  const bool leads = rank_in(local) == leader;
  std::optional<Bridge> bridge;
  Problem problem = problem_of([&] {
    if (leads) bridge = checked_bridge(peer, other_leader, tag);
  });
  if (!spans(local, leader, leads && Spanning::find(peer) != nullptr, bridge)) return false;

  StandIn stand_in;
  if (!problem) {
    problem = problem_of([&] {
      require(result, "newintercomm") = MPI_COMM_NULL;
      stand_in.reserve(local);
    });
  }
  comm::CommunicatorPtr inter = comm::join_over_bridge(gather_side(local, problem), leader, bridge);
  *result = Spanning::publish(std::move(stand_in), std::move(inter));
  return true;
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

/// A communicator of the host's with a group's members in this job, for the length of one call.
class Neighbours {
 public:
  Neighbours(const Group& group, const char* tag) {
    MPI_Group members = comm::host_group_of(members_of_job(group, comm::world().self.job));
    const int code = HOST(MPI_Comm_create_from_group)(members, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &handle_);
    HOST_CALL(MPI_Group_free, &members);
    comm::check_host(code, "MPI_Comm_create_from_group");
  }
  Neighbours(const Neighbours&) = delete;
  ~Neighbours() { HOST(MPI_Comm_free)(&handle_); }

  MPI_Comm get() const { return handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

/// Errors go to the handler that the new communicator was to have.
int guard_with(const char* call, MPI_Errhandler handler, auto&& work) {
  StandIn carrier;
  const Problem problem = problem_of([&] { carrier.reserve(comm::private_self()); });
  if (problem) return CommErrors().raise(call, *problem);
  if (HOST(MPI_Comm_set_errhandler)(carrier.get(), handler) != MPI_SUCCESS) {
    return CommErrors().raise(call, {Failure::argument, "the error handler is not one for communicators"});
  }
  return guard(call, CommErrors(carrier.get()), [&] { work(carrier.get()); });
}

comm::CommunicatorPtr from_group(const Group& group, const char* tag, const Problem& problem) {
  return comm::create_from_group(group, tag, Neighbours(group, tag).get(), problem);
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

/// False if the call is the host's to make.
bool create_from_groups(MPI_Group local, int leader, MPI_Group remote, int other_leader, const char* tag, MPI_Info info,
                        MPI_Comm model, MPI_Comm* result) {
  require(tag, "stringtag");
  const Group members = group_of(local);
  if (!members.rank_of(comm::world().self)) fail(Failure::group, "this process is not in the local group");
  if (leader < 0 || leader >= members.size()) {
    fail(Failure::rank, "the local leader {} is not in a group of {}", leader, members.size());
  }
  const bool leads = members.at(leader) == comm::world().self;
  const bool is_local_ours = SpanningGroup::find(local) != nullptr;
  const Neighbours neighbours(members, tag);
  int is_ours = is_local_ours || (leads && SpanningGroup::find(remote) != nullptr);
  if (!is_local_ours) HOST_CALL(MPI_Bcast, &is_ours, 1, MPI_INT, leader, neighbours.get());
  if (!is_ours) return false;

  const comm::CommunicatorPtr side = comm::create_from_group(members, tag, neighbours.get(), {});
  std::optional<Bridge> bridge;
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    if (leads) bridge = bridge_to(group_of(remote), other_leader, tag);
    require(result, "newintercomm") = MPI_COMM_NULL;
    stand_in.reserve(model);
  });
  comm::CommunicatorPtr inter = comm::join_over_bridge(comm::gather_side(side, problem), leader, bridge);
  *result = Spanning::publish(std::move(stand_in), std::move(inter), read_info(info));
  return true;
}

#endif

}  // namespace

DPM_ENTRY(MPI_Intercomm_create,
          (MPI_Comm local, int leader, MPI_Comm peer, int other_leader, int tag, MPI_Comm* result)) {
  bool is_done = false;
  if (comm::is_world_open()) {
    const int code = guard("MPI_Intercomm_create", CommErrors(local),
                           [&] { is_done = create_inter(local, leader, peer, other_leader, tag, result); });
    if (is_done || code != MPI_SUCCESS) return code;
  }
  return HOST(MPI_Intercomm_create)(local, leader, peer, other_leader, tag, result);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

DPM_ENTRY(MPI_Comm_create_from_group,
          (MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm* result)) {
  const SpanningGroup* ours = SpanningGroup::find(group);
  if (ours == nullptr) return HOST(MPI_Comm_create_from_group)(group, tag, info, handler, result);
  return guard_with("MPI_Comm_create_from_group", handler,
                    [&](MPI_Comm model) { create_from_group(ours->members(), tag, info, model, result); });
}

DPM_ENTRY(MPI_Intercomm_create_from_groups,
          (MPI_Group local, int leader, MPI_Group remote, int other_leader, const char* tag, MPI_Info info,
           MPI_Errhandler handler, MPI_Comm* result)) {
  bool is_done = false;
  if (comm::is_world_open() && local != MPI_GROUP_EMPTY) {
    const int code = guard_with("MPI_Intercomm_create_from_groups", handler, [&](MPI_Comm model) {
      is_done = create_from_groups(local, leader, remote, other_leader, tag, info, model, result);
    });
    if (is_done || code != MPI_SUCCESS) return code;
  }
  return HOST(MPI_Intercomm_create_from_groups)(local, leader, remote, other_leader, tag, info, handler, result);
}

#endif

}  // namespace libdpm::api
