// libdpm's part in MPI_Init, MPI_Finalize and MPI_Abort.

#include "api/calls/lifecycle.hpp"

#include <unistd.h>

#include <mutex>

#include "api/calls/dynamic.hpp"
#include "api/calls/info_env.hpp"
#include "api/calls/messages.hpp"
#include "api/calls/sessions.hpp"
#include "api/entry/export.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/window.hpp"
#include "comm/native/world.hpp"
#include "dpm/leaving.hpp"
#include "dpm/names.hpp"
#include "dpm/parent.hpp"
#include "dpm/resilient_world.hpp"
#include "dpm/slots.hpp"
#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/client/slot_requests.hpp"
#include "rte/hosts/hosts.hpp"
#include "rte/inspect/debuggee.hpp"
#include "rte/startup/check_in.hpp"
#include "rte/startup/singleton.hpp"
#include "rte/workarounds/open_mpi.hpp"

namespace libdpm::api {
namespace {

/// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the last of those is the first that was set: ours.
/// So the program's own callbacks still have their spanning communicators.
int finalize(MPI_Comm, int, void*, void*) { return guard("MPI_Finalize", CommErrors(), end_service); }

void hook_into_finalize() {
  int key = MPI_KEYVAL_INVALID;
  NATIVE_CALL(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, finalize, &key, nullptr);
  NATIVE_CALL(MPI_Comm_set_attr, MPI_COMM_SELF, key, nullptr);
  NATIVE_CALL(MPI_Comm_free_keyval, &key);
}

void read_tag_upper_bound() {
  int* bound = nullptr;
  int is_set = 0;
  NATIVE_CALL(MPI_Comm_get_attr, comm::world().comm, MPI_TAG_UB, static_cast<void*>(&bound), &is_set);
  if (is_set) tag_upper_bound = *bound;
}

void read_thread_level() {
  int level = MPI_THREAD_MULTIPLE;
  NATIVE_CALL(MPI_Query_thread, &level);
  Request::has_concurrent_callers = level == MPI_THREAD_MULTIPLE || has_sessions();
}

void set_initial_errhandler(const std::string& name) {
  MPI_Errhandler handler = name == "mpi_errors_return" ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL;
#ifdef MPI_ERRORS_ABORT
  if (name == "mpi_errors_abort") handler = MPI_ERRORS_ABORT;
#endif
  for (const MPI_Comm comm : {MPI_COMM_WORLD, MPI_COMM_SELF}) NATIVE_CALL(MPI_Comm_set_errhandler, comm, handler);
}

void describe_launch_environment(const rte::LaunchEnvironment& launch) {
  Info keys = launch.request;
  keys["host"] = rte::this_host_name();
  extend_info_env(keys);
}

int initialize(const char* call, auto&& start_native_mpi) {
  // One of an MPI's two initializers may call the other.
  static std::atomic<bool> has_begun{false};
  if (has_begun.exchange(true)) return start_native_mpi();
  rte::current_call = call;
  try {
    prepare_process();
    rte::stretch_sleeps();
    std::optional<rte::SessionFolderAsTmpdir> session_folder;
#if OMPI_MAJOR_VERSION >= 5
    if (rte::is_resilient_rank()) session_folder.emplace();
#endif
    const int code = start_native_mpi();
    session_folder.reset();
    rte::restore_sleeps();
    rte::finish_singleton_start();
    if (code != MPI_SUCCESS) return code;
    const std::optional<rte::LaunchEnvironment>& launch = rte::own_launch_environment();
    const bool has_begun_in_a_session = adopt_service();
    if (launch) describe_launch_environment(*launch);
    if (!has_begun_in_a_session) {
      begin_service(launch, MPI_COMM_WORLD, MPI_COMM_SELF);
      hook_into_finalize();
    }
    if (rte::is_resilient_rank()) Spanning::publish_world(runtime().resilient_world);
    if (launch && !launch->initial_errhandler.empty()) set_initial_errhandler(launch->initial_errhandler);
    if (has_begun_in_a_session) return MPI_SUCCESS;
    read_thread_level();
    meet_parents();
    return MPI_SUCCESS;
  } catch (const Error& error) {
    die(MPI_ERR_OTHER, fmt::format("{}: {}", call, error.what()));
  }
}

}  // namespace

void prepare_process() {
  static std::once_flag once;
  std::call_once(once, [] {
    rte::take_launch_environment();
#if OMPI_MAJOR_VERSION == 4
    rte::prepare_singleton_start();
#endif
    rte::check_in(rte::CheckIn::behind_wrappers);
  });
}

void begin_service(const std::optional<rte::LaunchEnvironment>& launch, MPI_Comm world, MPI_Comm self) {
  comm::open_world(launch, world, self);
  rte::start_log(to_string(comm::world().self));
  rte::settings::check_all();
  dpm::share_launcher_options();
  read_tag_upper_bound();
  if (is_resilient(comm::world().self.job)) dpm::open_resilient_world(runtime(), comm::world().size);
}

void meet_parents() {
  const std::optional<rte::LaunchEnvironment>& launch = rte::own_launch_environment();
  if (!launch || !launch->has_parent) return;
  StandIn stand_in;
  stand_in.reserve(comm::world().comm);
  NATIVE_CALL(MPI_Comm_set_name, stand_in.get(), "MPI_COMM_PARENT");
  parent_handle = Spanning::publish(std::move(stand_in), dpm::connect_to_parent(runtime(), *launch));
  rte::prepare_for_debugging(comm::world().self.rank);
}

void end_service() {
  SpanningWindow::release_all_locks();
  dpm::release_names();
  dpm::finalize(running_runtime(), comm::world());
  rte::outlast_children_in_slurm_step(comm::world().self.job);
  Request::sweep_orphans();
  comm::free_postponed();
  Request::drain_pool();
  drain_message_pool();
  restore_info_env();
  comm::close_world();
  rte::check_out();
  rte::stretch_sleeps();
}

DPM_ENTRY(MPI_Init, (int* argc, char*** argv)) {
  return initialize("MPI_Init", [&] { return NATIVE(MPI_Init)(argc, argv); });
}

DPM_ENTRY(MPI_Init_thread, (int* argc, char*** argv, int required, int* provided)) {
  return initialize("MPI_Init_thread", [&] { return NATIVE(MPI_Init_thread)(argc, argv, required, provided); });
}

DPM_ENTRY(MPI_Abort, (MPI_Comm comm, int code)) {
  const Spanning* ours = Spanning::find(comm);
  if (ours == nullptr) {
    // In a larger resilient job such a communicator holds this rank alone, whose end is a death like any other.
    if (const auto& launch = rte::own_launch_environment(); launch && launch->size == 1) rte::abort_if_singleton(code);
    return abort_native_mpi(comm, code);
  }
  if (!comm::is_world_open()) return abort_native_mpi(MPI_COMM_WORLD, code);
  dpm::abort_jobs(engine(), ours->communicator().local_group(), code);
  rte::abort_if_singleton(code);
  return abort_native_mpi(comm::world().comm, code);
}

}  // namespace libdpm::api
