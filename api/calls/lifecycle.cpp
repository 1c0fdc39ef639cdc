// libdpm's part in MPI_Init, MPI_Finalize and MPI_Abort.

#include <unistd.h>

#include "api/calls/dynamic.hpp"
#include "api/calls/info_env.hpp"
#include "api/calls/messages.hpp"
#include "api/entry/export.hpp"
#include "api/objects/window.hpp"
#include "comm/host/world.hpp"
#include "dpm/leaving.hpp"
#include "dpm/parent.hpp"
#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/launch/check_in.hpp"
#include "rte/launch/crowding.hpp"
#include "rte/placement/hosts.hpp"

namespace libdpm::api {
namespace {

/// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the last of those is the first that was set: ours.
/// So the program's own callbacks still have their spanning communicators.
int finalize(MPI_Comm, int, void*, void*) {
  return guard("MPI_Finalize", CommErrors(), [] {
    SpanningWindow::release_all_locks();
    dpm::finalize();
    Request::sweep_orphans();
    comm::free_postponed();
    Request::drain_pool();
    drain_message_pool();
    restore_info_env();
    comm::close_world();
    rte::check_out();
    rte::stretch_sleeps();
  });
}

void hook_into_finalize() {
  int key = MPI_KEYVAL_INVALID;
  HOST_CALL(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, finalize, &key, nullptr);
  HOST_CALL(MPI_Comm_set_attr, MPI_COMM_SELF, key, nullptr);
  HOST_CALL(MPI_Comm_free_keyval, &key);
}

void read_tag_upper_bound() {
  int* bound = nullptr;
  int is_set = 0;
  HOST_CALL(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&bound), &is_set);
  if (is_set) tag_upper_bound = *bound;
}

void read_thread_level() {
  int level = MPI_THREAD_MULTIPLE;
  HOST_CALL(MPI_Query_thread, &level);
  Request::has_concurrent_callers = level == MPI_THREAD_MULTIPLE;
}

void set_initial_errhandler(const std::string& name) {
  MPI_Errhandler handler = name == "mpi_errors_return" ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL;
#ifdef MPI_ERRORS_ABORT
  if (name == "mpi_errors_abort") handler = MPI_ERRORS_ABORT;
#endif
  for (const MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) HOST_CALL(MPI_Comm_set_errhandler, comm, handler);
}

void describe_birth(const rte::Birth& birth) {
  Info keys = birth.request;
  keys["host"] = rte::this_host_name();
  extend_info_env(keys);
}

void meet_parents(const rte::Birth& birth) {
  StandIn stand_in;
  stand_in.reserve(MPI_COMM_WORLD);
  HOST_CALL(MPI_Comm_set_name, stand_in.get(), "MPI_COMM_PARENT");
  parent_handle = Spanning::publish(std::move(stand_in), dpm::connect_to_parent(birth));
}

int initialize(const char* call, auto&& start_host) {
  // One of a host's two initializers may call the other.
  static std::atomic<bool> has_begun{false};
  if (has_begun.exchange(true)) return start_host();
  rte::current_call = call;
  try {
    comm::check_host_kind();
    const std::optional<rte::Birth> birth = rte::take_birth();
    rte::check_in();
    rte::stretch_sleeps();
    const int code = start_host();
    rte::restore_sleeps();
    if (code != MPI_SUCCESS) return code;
    comm::open_world(birth ? std::optional(birth->job) : std::nullopt);
    rte::start_log(to_string(comm::world().self));
    rte::settings::check_all();
    read_tag_upper_bound();
    read_thread_level();
    hook_into_finalize();
    if (birth) describe_birth(*birth);
    if (birth && !birth->initial_errhandler.empty()) set_initial_errhandler(birth->initial_errhandler);
    if (birth && birth->has_parent) meet_parents(*birth);
    return MPI_SUCCESS;
  } catch (const Error& error) {
    die(MPI_ERR_OTHER, fmt::format("{}: {}", call, error.what()));
  }
}

/// MPICH returns once it has told its launcher, and the program would run on until that kills it.
int abort_host(MPI_Comm comm, int code) {
  if (const int refusal = HOST(MPI_Abort)(comm, code); refusal != MPI_SUCCESS) return refusal;
  constexpr unsigned launcher_patience_seconds = 2;
  sleep(launcher_patience_seconds);
  _exit(code);
}

}  // namespace

DPM_ENTRY(MPI_Init, (int* argc, char*** argv)) {
  return initialize("MPI_Init", [&] { return HOST(MPI_Init)(argc, argv); });
}

DPM_ENTRY(MPI_Init_thread, (int* argc, char*** argv, int required, int* provided)) {
  return initialize("MPI_Init_thread", [&] { return HOST(MPI_Init_thread)(argc, argv, required, provided); });
}

DPM_ENTRY(MPI_Abort, (MPI_Comm comm, int code)) {
  const Spanning* ours = Spanning::find(comm);
  if (ours == nullptr) return abort_host(comm, code);
  if (comm::is_world_open()) dpm::abort_jobs(ours->communicator().local_group(), code);
  return abort_host(MPI_COMM_WORLD, code);
}

}  // namespace libdpm::api
