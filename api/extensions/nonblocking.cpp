// The dynamic process calls as requests.

#include "api/extensions/nonblocking.hpp"

#include "api/calls/dynamic.hpp"
#include "api/entry/public.hpp"
#include "api/extensions/lasting_errors.hpp"
#include "api/objects/task_request.hpp"
#include "comm/native/native_mpi.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::api {
namespace {

/// `begin` starts the task.
void start(MPI_Comm comm, MPI_Request* request, auto&& begin, std::function<void()> cancel = {}) {
  const std::shared_ptr<const ErrorTarget> errors = lasting_errors_of(comm);
  Request::publish(std::make_unique<TaskRequest>(errors, begin(), std::move(cancel)), Persistence::once, request);
}

int start_spawn(const char* call, const SpawnArguments& programs, int root, MPI_Comm comm, MPI_Comm* result, int* codes,
                MPI_Request* request) {
  return start_rooted(call, root, comm, request, [&](const dpm::Cancellation& cancellation) {
    return spawn(programs, root, comm, result, codes, call, cancellation);
  });
}

int start_meeting(const char* call, dpm::Role role, const char* port, MPI_Info info, int root, MPI_Comm comm,
                  MPI_Comm* result, MPI_Request* request) {
  return start_rooted(call, root, comm, request, [&](const dpm::Cancellation& cancellation) {
    return meet_at_port(role, port, info, root, comm, result, cancellation);
  });
}

comm::Task<bool> disconnect_within_job(MPI_Comm comm) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  NATIVE_CALL(MPI_Ibarrier, comm, &barrier);
  co_await comm::native_request(barrier);
  NATIVE_CALL(MPI_Comm_free, &comm);
  co_return false;
}

}  // namespace

int start_rooted(const char* call, int root, MPI_Comm comm, MPI_Request* request,
                 const std::function<comm::Task<bool>(dpm::Cancellation)>& begin) {
  return guard(call, CommErrors(comm), [&] {
    require(request, "request") = MPI_REQUEST_NULL;
    is_root(root, comm);
    const auto cancellation = std::make_shared<std::atomic<bool>>(false);
    start(
        comm, request, [&] { return begin(cancellation); }, [cancellation] { *cancellation = true; });
  });
}

}  // namespace libdpm::api

using namespace libdpm;
using namespace libdpm::api;

int DPM_Comm_ispawn(const char* command, char* arguments[], int max_processes, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm* result, int codes[], MPI_Request* request) {
  return start_spawn(__func__, {1, &command, &arguments, &max_processes, &info}, root, comm, result, codes, request);
}

int DPM_Comm_ispawn_multiple(int count, char* commands[], char** arguments[], const int max_processes[],
                             const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm* result, int codes[],
                             MPI_Request* request) {
  return start_spawn(__func__, {count, commands, arguments, max_processes, infos}, root, comm, result, codes, request);
}

int DPM_Comm_iaccept(const char* port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* result, MPI_Request* request) {
  return start_meeting(__func__, dpm::Role::accept, port, info, root, comm, result, request);
}

int DPM_Comm_iconnect(const char* port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* result,
                      MPI_Request* request) {
  return start_meeting(__func__, dpm::Role::connect, port, info, root, comm, result, request);
}

int DPM_Comm_idisconnect(MPI_Comm* comm, MPI_Request* request) {
  return guard(__func__, CommErrors(comm == nullptr ? MPI_COMM_NULL : *comm), [&] {
    require(request, "request") = MPI_REQUEST_NULL;
    const MPI_Comm handle = require(comm, "comm");
    if (handle == MPI_COMM_NULL || handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF) {
      fail(Failure::comm, "a predefined communicator cannot be disconnected");
    }
    start(handle, request, [&] {
      Spanning* ours = Spanning::find(handle);
      return ours != nullptr ? disconnect(*ours, *comm) : disconnect_within_job(std::exchange(*comm, MPI_COMM_NULL));
    });
  });
}
