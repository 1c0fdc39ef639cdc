#include "api/calls/sessions.hpp"

#include "comm/native/world.hpp"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

#include <strings.h>

#include <mutex>

#include "api/calls/lifecycle.hpp"
#include "api/entry/errors.hpp"
#include "api/entry/export.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/requests.hpp"
#include "comm/engine/progress_engine.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/startup/check_in.hpp"

namespace libdpm::api {
namespace {

constexpr const char* all_ranks = "mpi://WORLD";
constexpr const char* this_rank = "mpi://SELF";

/// A communicator of a process set. Its errors are fatal, as those of the predefined communicators are at first.
MPI_Comm communicator_of(MPI_Session session, const char* set, const char* tag) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  NATIVE_CALL(MPI_Group_from_session_pset, session, set, &group);
  NATIVE_CALL(MPI_Comm_create_from_group, group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  NATIVE_CALL(MPI_Group_free, &group);
  return comm;
}

int size_of(MPI_Group group) {
  int size = 0;
  NATIVE_CALL(MPI_Group_size, group, &size);
  return size;
}

/// Any thread may call it.
class Sessions {
 public:
  bool are_open() const { return count_ > 0; }

  void add(MPI_Session session) {
    const std::lock_guard lock(mutex_);
    Request::has_concurrent_callers = true;  // each session has a thread level of its own
    if (count_++ > 0) return;
    MPI_Group all = MPI_GROUP_NULL;
    NATIVE_CALL(MPI_Group_from_session_pset, session, all_ranks, &all);
    ranks_ = size_of(all);
    NATIVE_CALL(MPI_Group_free, &all);
  }

  void remove() {
    const std::lock_guard lock(mutex_);
    --count_;
    end_if_unused();
  }

  void notice(MPI_Group group) {
    if (count_ > 0 && group != MPI_GROUP_NULL && size_of(group) == ranks_) begin_together();
  }

  void begin_for_a_call() {
    if (count_ == 0 || comm::is_world_open()) return;
    if (ranks_ == 1 || is_spawned()) begin_together();
    const std::lock_guard lock(mutex_);
    if (comm::is_world_open()) return;
    if (running_engine() != nullptr) {
      fail(Failure::other, "libdpm has ended with the last session or MPI_Finalize, and cannot begin again");
    }
    begin(std::nullopt, communicator_of(own_session(), this_rank, "libdpm.job"));
  }

  void begin_if_spawned() {
    if (count_ > 0 && is_spawned()) begin_together();
  }

  bool note_init() {
    const std::lock_guard lock(mutex_);
    is_initialized_ = true;
    if (!is_serving_) return false;
    if (comm::world().natives.count == ranks_) return true;
    fail(Failure::other, "this process has made a dynamic process call as a job by itself: call MPI_Init before that");
  }

  void note_finalize() {
    const std::lock_guard lock(mutex_);
    is_initialized_ = false;
    end_if_unused();
  }

 private:
  static bool is_spawned() { return rte::own_launch_environment() && rte::own_launch_environment()->has_parent; }

  MPI_Session own_session() {
    if (own_ == MPI_SESSION_NULL) NATIVE_CALL(MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN, &own_);
    return own_;
  }

  /// On a communicator of its own, since each rank may come here from another of the program's threads.
  void begin_together() {
    const std::lock_guard lock(mutex_);
    // While sessions are open, MPICH 4.0 puts off the work of MPI_Finalize.
    const bool serves_the_world_model = is_initialized_ || (comm::is_world_open() && !is_serving_);
    if (serves_the_world_model || std::exchange(have_met_, true)) return;
    MPI_Comm all = communicator_of(own_session(), all_ranks, "libdpm.world");
    // A process can be in one job only, and only once.
    int is_taken = is_serving_ || running_engine() != nullptr;
    NATIVE_CALL(MPI_Allreduce, MPI_IN_PLACE, &is_taken, 1, MPI_INT, MPI_LOR, all);
    if (is_taken) return NATIVE_CALL(MPI_Comm_free, &all);
    begin(rte::own_launch_environment(), all);
    meet_parents();
  }

  void begin(const std::optional<rte::LaunchEnvironment>& launch, MPI_Comm members) {
    members_ = members;
    self_ = communicator_of(own_session(), this_rank, "libdpm.self");
    begin_service(launch, members_, self_);
    is_serving_ = true;
  }

  void end_if_unused() {
    if (count_ > 0 || is_initialized_) return;
    have_met_ = false;
    if (std::exchange(is_serving_, false)) {
      end_service();
      NATIVE_CALL(MPI_Comm_free, &members_);
      NATIVE_CALL(MPI_Comm_free, &self_);
    }
    if (own_ != MPI_SESSION_NULL) NATIVE_CALL(MPI_Session_finalize, &own_);
    rte::check_out();
  }

  /// The MPI library may call back in from a call that is made under it.
  std::recursive_mutex mutex_;
  /// The program's open sessions, and the size of its launch.
  std::atomic<int> count_ = 0;
  std::atomic<int> ranks_ = 0;
  /// Between MPI_Init and MPI_Finalize.
  bool is_initialized_ = false;
  bool have_met_ = false;
  bool is_serving_ = false;
  MPI_Session own_ = MPI_SESSION_NULL;
  MPI_Comm members_ = MPI_COMM_NULL;
  MPI_Comm self_ = MPI_COMM_NULL;
};

Sessions sessions;

/// The native MPI takes such a set for this rank alone.
bool is_resilient_world(const char* set) { return rte::is_resilient_rank() && strcasecmp(set, all_ranks) == 0; }

}  // namespace

int notice_group(MPI_Group group) {
  return guard("MPI_Comm_create_from_group", CommErrors(), [&] { sessions.notice(group); });
}

void require_service() {
  sessions.begin_for_a_call();
  comm::world();
}

void require_parents() { sessions.begin_if_spawned(); }
bool adopt_service() { return sessions.note_init(); }
bool has_sessions() { return sessions.are_open(); }

DPM_ENTRY(MPI_Session_init, (MPI_Info info, MPI_Errhandler handler, MPI_Session* session)) {
  int code = guard("MPI_Session_init", CommErrors(), prepare_process);
  if (code == MPI_SUCCESS) code = NATIVE(MPI_Session_init)(info, handler, session);
  return code != MPI_SUCCESS ? code : guard("MPI_Session_init", CommErrors(), [&] { sessions.add(*session); });
}

DPM_ENTRY(MPI_Session_finalize, (MPI_Session * session)) {
  const int code = NATIVE(MPI_Session_finalize)(session);
  return code != MPI_SUCCESS ? code : guard("MPI_Session_finalize", CommErrors(), [] { sessions.remove(); });
}

DPM_ENTRY(MPI_Group_from_session_pset, (MPI_Session session, const char* set, MPI_Group* group)) {
  const int code = NATIVE(MPI_Group_from_session_pset)(session, set, group);
  if (code != MPI_SUCCESS || !is_resilient_world(set)) return code;
  return guard("MPI_Group_from_session_pset", CommErrors(), [&] {
    NATIVE_CALL(MPI_Group_free, group);
    require_service();
    *group = SpanningGroup::publish(Group(Run{comm::world().self.job, 0, comm::world().size}));
  });
}

DPM_ENTRY(MPI_Session_get_pset_info, (MPI_Session session, const char* set, MPI_Info* info)) {
  const int code = NATIVE(MPI_Session_get_pset_info)(session, set, info);
  if (code != MPI_SUCCESS || !is_resilient_world(set)) return code;
  return NATIVE(MPI_Info_set)(*info, "mpi_size", std::to_string(rte::own_launch_environment()->size).c_str());
}

DPM_ENTRY(MPI_Finalize, ()) {
  const int code = NATIVE(MPI_Finalize)();
  return code != MPI_SUCCESS ? code : guard("MPI_Finalize", CommErrors(), [] { sessions.note_finalize(); });
}

}  // namespace libdpm::api

#else

namespace libdpm::api {

void require_service() { comm::world(); }
void require_parents() {}
bool adopt_service() { return false; }
bool has_sessions() { return false; }

}  // namespace libdpm::api

#endif
