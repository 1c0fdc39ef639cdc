#include "api/calls/constructors.hpp"

#include "api/calls/messages.hpp"
#include "api/entry/route.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/info.hpp"
#include "api/objects/task_request.hpp"

namespace libdpm::api {
namespace {

using comm::Problem;

/// The handle is written at once, as Fortran's bindings expect, and is libdpm's once the task has finished.
comm::Task<bool> duplicate(const Spanning& original, Info hints, MPI_Comm* result) {
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    require(result, "newcomm");
    stand_in.reserve_copy(original.handle());
    *result = stand_in.get();
  });
  comm::CommunicatorPtr copy = co_await comm::duplicate(original.shared_communicator(), problem);
  Spanning::publish(std::move(stand_in), std::move(copy), std::move(hints));
  co_return false;
}

void dup_with_hints(Spanning& comm, Info hints, MPI_Comm* result) {
  MPI_Comm copy = MPI_COMM_NULL;
  duplicate(comm, std::move(hints), result == nullptr ? nullptr : &copy)
      .finish(running_engine(), comm::Expecting::data);
  *result = copy;
}

void idup_with_hints(Spanning& comm, Info hints, MPI_Comm* result, MPI_Request* request) {
  require(request, "request");
  Request::publish(std::make_unique<TaskRequest>(comm.shared_from_this(), duplicate(comm, std::move(hints), result)),
                   Persistence::once, request);
}

// MPI 4 no longer lets hints pass to a duplicate.
Info inherited_hints(const Spanning& comm) { return MPI_VERSION >= 4 ? Info() : comm.hints; }

void dup(Spanning& comm, MPI_Comm* result) { dup_with_hints(comm, inherited_hints(comm), result); }
void dup_with_info(Spanning& comm, MPI_Info info, MPI_Comm* result) { dup_with_hints(comm, read_info(info), result); }

void idup(Spanning& comm, MPI_Comm* result, MPI_Request* request) {
  idup_with_hints(comm, inherited_hints(comm), result, request);
}

[[maybe_unused]] void idup_with_info(Spanning& comm, MPI_Info info, MPI_Comm* result, MPI_Request* request) {
  idup_with_hints(comm, read_info(info), result, request);
}

void merge(Spanning& comm, int high, MPI_Comm* result) {
  comm::Communicator& inter = require_inter(comm);
  construct(
      comm, result, [] {}, [&](const Problem& problem) { return comm::merge(inter, high != 0, problem); });
}

void split(Spanning& comm, int colour, int key, MPI_Comm* result) {
  const auto check = [&] {
    if (colour < 0 && colour != MPI_UNDEFINED) fail(Failure::argument, "the color {} is negative", colour);
  };
  construct(comm, result, check, [&](const Problem& problem) {
    return comm::split(comm.communicator(), colour < 0 ? std::nullopt : std::optional(colour), key, problem);
  });
}

void create(Spanning& comm, MPI_Group group, MPI_Comm* result) {
  Group members;
  construct(
      comm, result, [&] { members = group_of(group); },
      [&](const Problem& problem) { return comm::create(comm.communicator(), members, problem); });
}

void create_group(Spanning& comm, MPI_Group group, int tag, MPI_Comm* result) {
  comm::Communicator& original = require_intra(comm);
  check_tag(tag);
  const Group members = group_of(group);
  require(result, "newcomm");
  construct(
      comm, result, [] {}, [&](const Problem& problem) { return comm::create_group(original, members, tag, problem); });
}

/// The native MPI would take a stand-in for a group of this process alone.
int refuse_foreign_group(const char* call, MPI_Comm comm) {
  return CommErrors(comm).raise(call, {Failure::group, "the group has members that are not in the communicator"});
}

}  // namespace

DPM_ROUTE(MPI_Comm_dup, 2, dup)
DPM_ROUTE(MPI_Comm_dup_with_info, 3, dup_with_info)
DPM_ROUTE(MPI_Comm_idup, 3, idup)
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
DPM_ROUTE(MPI_Comm_idup_with_info, 4, idup_with_info)
#endif
DPM_ROUTE(MPI_Intercomm_merge, 3, merge)
DPM_ROUTE(MPI_Comm_split, 4, split)

DPM_ENTRY(MPI_Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm* result)) {
  if (SpanningGroup::find(group) && !Spanning::find(comm)) return refuse_foreign_group("MPI_Comm_create", comm);
  return route<decltype(MPI_Comm_create), "MPI_Comm_create", create>(comm, group, result);
}

DPM_ENTRY(MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* result)) {
  if (SpanningGroup::find(group) && !Spanning::find(comm)) return refuse_foreign_group("MPI_Comm_create_group", comm);
  return route<decltype(MPI_Comm_create_group), "MPI_Comm_create_group", create_group>(comm, group, tag, result);
}

}  // namespace libdpm::api
