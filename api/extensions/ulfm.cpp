// User-level failure mitigation, and the two older extensions over the same code.
//
// A call on a communicator of the native MPI's goes to the native MPI if that has ULFM. Otherwise the members end
// together, so none has failed while another can ask, and an ordinary collective gives the answer.

#include "api/extensions/ulfm.hpp"

#include <climits>

#include "api/entry/export.hpp"
#include "api/entry/public.hpp"
#include "api/entry/runtime.hpp"
#include "api/extensions/lasting_errors.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/spanning.hpp"
#include "api/objects/task_request.hpp"
#include "comm/construct/recovery.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"

/// Defines MPIX_Comm_NAME, whose first parameter is `comm`. The body gets `ours`, which is null for a native one.
#define DPM_ULFM_ENTRY(name, parameters, arguments, ...)                                                  \
  DPM_ENTRY(name, parameters) {                                                                           \
    static auto* const native = reinterpret_cast<decltype(&(name))>(libdpm::api::native_ulfm("P" #name)); \
    if (native != nullptr && Spanning::find(comm) == nullptr) return native arguments;                    \
    return serve(#name, comm, [&]([[maybe_unused]] Spanning* ours) { __VA_ARGS__; });                     \
  }

namespace libdpm::api {
namespace {

using comm::Expecting;
using comm::Problem;
using comm::Task;
using Store = std::function<void(MPI_Comm)>;

/// MPICH exports these calls too, but in 4.0.2 and 5.0.2 an agreement among two healthy ranks crashes.
void* native_ulfm([[maybe_unused]] const char* name) {
#ifdef OPEN_MPI
  return comm::native_symbol(name);
#else
  return nullptr;
#endif
}

int serve(const char* call, MPI_Comm comm, auto&& work) {
  Spanning* ours = Spanning::find(comm);
  if (ours != nullptr) return guard(call, *ours, [&] { work(ours); });
  return guard(call, CommErrors(comm), [&] {
    if (comm == MPI_COMM_NULL) fail(Failure::comm, "the communicator is MPI_COMM_NULL");
    work(nullptr);
  });
}

void start_request(MPI_Comm comm, MPI_Request* request, auto&& begin) {
  require(request, "request") = MPI_REQUEST_NULL;
  const std::shared_ptr<const ErrorTarget> errors = lasting_errors_of(comm);
  Request::publish(std::make_unique<TaskRequest>(errors, begin()), Persistence::once, request);
}

Task<bool> agree_natively(MPI_Comm comm, int* flag) {
  const int own = require(flag, "flag");
  MPI_Request request = MPI_REQUEST_NULL;
  NATIVE_CALL(MPI_Iallreduce, &own, flag, 1, MPI_INT, MPI_BAND, comm, &request);
  co_await comm::native_request(request);
  co_return false;
}

Task<bool> agree_among_survivors(comm::CommunicatorPtr communicator, int* flag) {
  const Problem problem = problem_of([&] { require(flag, "flag"); });
  const int own = problem ? ~0 : *flag;
  const comm::AgreedFlag agreed = co_await comm::agree_on_flag(std::move(communicator), own, problem);
  if (flag != nullptr) *flag = agreed.flag;
  if (agreed.problem) throw Error(*agreed.problem);
  co_return false;
}

Task<bool> agree(MPI_Comm comm, const Spanning* ours, int* flag) {
  return ours != nullptr ? agree_among_survivors(ours->shared_communicator(), flag) : agree_natively(comm, flag);
}

/// Empty for a null pointer.
Store store_in(MPI_Comm* result) {
  if (result == nullptr) return {};
  return [result](MPI_Comm made) { *result = made; };
}

void require_store(const Store& store) {
  if (!store) fail(Failure::argument, "the argument newcomm is a null pointer");
}

Task<bool> shrink_to_survivors(const Spanning& original, Store store) {
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    require_store(store);
    stand_in.reserve(original.handle());
  });
  comm::CommunicatorPtr made = co_await comm::shrink(original.shared_communicator(), problem);
  store(Spanning::publish(std::move(stand_in), std::move(made)));
  co_return false;
}

/// MPI has no other constructor that does not block.
Task<bool> duplicate_natively(MPI_Comm comm, Store store) {
  require_store(store);
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  NATIVE_CALL(MPI_Comm_idup, comm, &copy, &request);
  co_await comm::native_request(request);
  store(copy);
  co_return false;
}

void begin_shrink(MPI_Comm comm, const Spanning* ours, const Store& store, MPI_Request* request) {
  start_request(comm, request,
                [&] { return ours != nullptr ? shrink_to_survivors(*ours, store) : duplicate_natively(comm, store); });
}

void shrink(MPI_Comm comm, const Spanning* ours, MPI_Comm* result) {
  // Unlike a duplicate, a split leaves attributes and topology behind.
  if (ours == nullptr) return NATIVE_CALL(MPI_Comm_split, comm, 0, 0, &require(result, "newcomm"));
  shrink_to_survivors(*ours, store_in(result)).finish(running_engine(), Expecting::message);
}

void revoke(const Spanning* ours) {
  if (ours != nullptr) return comm::revoke(ours->communicator());
  fail(Failure::unsupported_operation,
       "the native MPI cannot revoke its own communicators; start the job with dpm run --resilient");
}

int acknowledge(const Spanning* ours, int count) {
  if (count < 0) fail(Failure::argument, "the number of failures to acknowledge is {}", count);
  return ours != nullptr ? comm::acknowledge_failures(ours->communicator(), count) : 0;
}

void give_members(const Spanning* ours, Group (*members)(const comm::Communicator&), MPI_Group* result) {
  require(result, "failed");
  *result = SpanningGroup::publish(ours != nullptr ? members(ours->communicator()) : Group());
}

Group failed_in_rank_order(const comm::Communicator& communicator) {
  return intersect(unite(communicator.local_group(), communicator.remote_group()), comm::failed_members(communicator));
}

}  // namespace

int start_shrink(MPI_Comm comm, std::function<void(MPI_Comm)> store, MPI_Request* request) {
  return serve("MPIX_Comm_ishrink", comm, [&](const Spanning* ours) { begin_shrink(comm, ours, store, request); });
}

}  // namespace libdpm::api

using namespace libdpm;
using namespace libdpm::api;

DPM_ULFM_ENTRY(MPIX_Comm_revoke, (MPI_Comm comm), (comm), api::revoke(ours))
DPM_ULFM_ENTRY(MPIX_Comm_is_revoked, (MPI_Comm comm, int* flag), (comm, flag), comm::make_progress(running_engine());
               require(flag, "flag") = ours != nullptr && ours->communicator().context().is_revoked())

DPM_ULFM_ENTRY(MPIX_Comm_agree, (MPI_Comm comm, int* flag), (comm, flag),
               agree(comm, ours, flag).finish(running_engine(), ours != nullptr ? Expecting::message : Expecting::data))
DPM_ULFM_ENTRY(MPIX_Comm_iagree, (MPI_Comm comm, int* flag, MPI_Request* request), (comm, flag, request),
               start_request(comm, request, [&] { return agree(comm, ours, flag); }))

DPM_ULFM_ENTRY(MPIX_Comm_shrink, (MPI_Comm comm, MPI_Comm* result), (comm, result), shrink(comm, ours, result))
DPM_ULFM_ENTRY(MPIX_Comm_ishrink, (MPI_Comm comm, MPI_Comm* result, MPI_Request* request), (comm, result, request),
               begin_shrink(comm, ours, store_in(result), request))

DPM_ULFM_ENTRY(MPIX_Comm_get_failed, (MPI_Comm comm, MPI_Group* failed), (comm, failed),
               give_members(ours, comm::failed_members, failed))
DPM_ULFM_ENTRY(MPIX_Comm_ack_failed, (MPI_Comm comm, int count, int* acknowledged), (comm, count, acknowledged),
               require(acknowledged, "num_acked");
               *acknowledged = acknowledge(ours, count))
DPM_ULFM_ENTRY(MPIX_Comm_failure_ack, (MPI_Comm comm), (comm), acknowledge(ours, INT_MAX))
DPM_ULFM_ENTRY(MPIX_Comm_failure_get_acked, (MPI_Comm comm, MPI_Group* failed), (comm, failed),
               give_members(ours, comm::acknowledged_members, failed))

int DPM_Ulfm_error_classes(int* proc_failed, int* proc_failed_pending, int* revoked) {
  return guard(__func__, CommErrors(), [&] {
    require(proc_failed, "proc_failed") = MPIX_ERR_PROC_FAILED;
    require(proc_failed_pending, "proc_failed_pending") = MPIX_ERR_PROC_FAILED_PENDING;
    require(revoked, "revoked") = MPIX_ERR_REVOKED;
  });
}

int DPM_Comm_get_failed(MPI_Comm comm, MPI_Group* failed) {
  return serve(__func__, comm, [&](const Spanning* ours) { give_members(ours, failed_in_rank_order, failed); });
}

int DPM_Comm_shrink(MPI_Comm comm, MPI_Comm* result) {
  if (Spanning::find(comm) == nullptr) return NATIVE(MPI_Comm_split)(comm, 0, 0, result);
  return serve(__func__, comm, [&](const Spanning* ours) { shrink(comm, ours, result); });
}
