// What a program can ask of a communicator. Names, error handlers and its own attributes are the stand-in's to keep.

#include "api/calls/queries.hpp"

#include <algorithm>
#include <cstdlib>

#include "api/entry/route.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/info.hpp"
#include "api/objects/spanning.hpp"
#include "comm/native/world.hpp"
#include "rte/allocation/universe.hpp"
#include "rte/job/launch_environment.hpp"

namespace libdpm::api {
namespace {

void rank(Spanning& comm, int* result) { require(result, "rank") = comm.communicator().rank(); }
void size(Spanning& comm, int* result) { require(result, "size") = comm.communicator().size(); }
void test_inter(Spanning& comm, int* result) { require(result, "flag") = comm.communicator().is_inter(); }
void remote_size(Spanning& comm, int* result) { require(result, "size") = require_inter(comm).remote_group().size(); }

void group(Spanning& comm, MPI_Group* result) {
  require(result, "group") = SpanningGroup::publish(comm.communicator().local_group());
}

void remote_group(Spanning& comm, MPI_Group* result) {
  require(result, "group") = SpanningGroup::publish(require_inter(comm).remote_group());
}

/// Whatever the program has asked for, and whatever the MPI library can do, libdpm moves only the processor's memory.
void get_info(Spanning& comm, MPI_Info* result) {
  Info used = comm.hints;
  used["mpi_memory_alloc_kinds"] = "mpi,system";
  used.erase("mpi_assert_memory_alloc_kinds");
  require(result, "info_used") = make_info(used);
}

void set_info(Spanning& comm, MPI_Info info) {
  for (auto& [key, value] : read_info(info)) comm.hints[key] = std::move(value);
}

/// The local group, and the remote one or none.
std::pair<Group, Group> groups_of(MPI_Comm comm) {
  if (const Spanning* ours = Spanning::find(comm)) {
    const comm::Communicator& communicator = ours->communicator();
    return {communicator.local_group(), communicator.is_inter() ? communicator.remote_group() : Group()};
  }
  if (comm == MPI_COMM_NULL) fail(Failure::comm, "the communicator is MPI_COMM_NULL");
  std::pair<Group, Group> groups{comm::members_of_communicator(comm), Group()};
  int is_inter = 0;
  NATIVE_CALL(MPI_Comm_test_inter, comm, &is_inter);
  if (!is_inter) return groups;
  MPI_Group remote = MPI_GROUP_NULL;
  NATIVE_CALL(MPI_Comm_remote_group, comm, &remote);
  groups.second = comm::members_of(remote);
  NATIVE_CALL(MPI_Group_free, &remote);
  return groups;
}

int compare(MPI_Comm first, MPI_Comm second) {
  if (first == second) return MPI_IDENT;
  const auto [first_local, first_remote] = groups_of(first);
  const auto [second_local, second_remote] = groups_of(second);
  const int local = compare_groups(first_local, second_local);
  const int remote = compare_groups(first_remote, second_remote);
  if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL) return MPI_UNEQUAL;
  return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

/// What a PMI launcher says, or 0. MPICH without one must not be asked: it would run any `mpiexec` and wait for it.
int launchers_universe_size() {
  int* size = nullptr;
  int is_set = 0;
  if (std::getenv("PMI_RANK") != nullptr) {
    NATIVE(MPI_Comm_get_attr)(comm::world().comm, MPI_UNIVERSE_SIZE, static_cast<void*>(&size), &is_set);
  }
  return is_set ? *size : 0;
}

/// Null unless libdpm knows that attribute of the world better than the native MPI does.
const int* own_attribute(int key) {
  if (key == MPI_UNIVERSE_SIZE) {
    static const int size = std::max(rte::universe_size(launchers_universe_size()), comm::world().size);
    return &size;
  }
#if OMPI_MAJOR_VERSION >= 5
  static constexpr int tolerates_faults = 1;
  if (key == MPI_FT && is_resilient(comm::world().self.job)) return &tolerates_faults;
#endif
  const std::optional<rte::LaunchEnvironment>& launch = rte::own_launch_environment();
  return key == MPI_APPNUM && launch ? &launch->program : nullptr;
}

/// A program that uses a merged communicator as its world asks that for the world's attributes.
int get_attribute(auto* native, MPI_Comm comm, int key, void* value, int* flag) {
  if (!comm::is_world_open()) return native(comm, key, value, flag);
  const bool spans = is_predefined_key(key) && Spanning::find(comm) != nullptr;
  if (spans) comm = comm::world().comm;
  const bool may_be_ours = (spans || comm == MPI_COMM_WORLD) && value != nullptr && flag != nullptr;
  const int* answer = may_be_ours ? own_attribute(key) : nullptr;
  if (answer == nullptr) return native(comm, key, value, flag);
  *static_cast<const int**>(value) = answer;
  *flag = 1;
  return MPI_SUCCESS;
}

}  // namespace

DPM_ROUTE(MPI_Comm_rank, 2, rank)
DPM_ROUTE(MPI_Comm_size, 2, size)
DPM_ROUTE(MPI_Comm_test_inter, 2, test_inter)
DPM_ROUTE(MPI_Comm_remote_size, 2, remote_size)
DPM_ROUTE(MPI_Comm_group, 2, group)
DPM_ROUTE(MPI_Comm_remote_group, 2, remote_group)
DPM_ROUTE(MPI_Comm_get_info, 2, get_info)
DPM_ROUTE(MPI_Comm_set_info, 2, set_info)

DPM_ENTRY(MPI_Comm_compare, (MPI_Comm first, MPI_Comm second, int* result)) {
  const Spanning* ours = Spanning::find(first);
  if (ours == nullptr) ours = Spanning::find(second);
  if (ours == nullptr) return NATIVE(MPI_Comm_compare)(first, second, result);
  return guard("MPI_Comm_compare", *ours, [&] { require(result, "result") = compare(first, second); });
}

DPM_ENTRY_AS_DECLARED(MPI_Comm_get_attr, 4) { return get_attribute(NATIVE(MPI_Comm_get_attr), DPM_ARGUMENTS(4)); }
DPM_ENTRY_AS_DECLARED(MPI_Attr_get, 4) { return get_attribute(NATIVE(MPI_Attr_get), DPM_ARGUMENTS(4)); }

}  // namespace libdpm::api
