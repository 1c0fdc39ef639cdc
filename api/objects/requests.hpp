#pragma once

// Our requests. Each has a stand-in: an inactive persistent native request, which the native MPI's own wait and test
// calls pass over, so an array that mixes both kinds can be handed to them as it is.

#include <memory>

#include "api/objects/comm_errors.hpp"
#include "comm/engine/operation.hpp"
#include "comm/native/handle_table.hpp"
#include "comm/native/native_mpi.hpp"

namespace libdpm::api {

/// What a request stands for. Only threads of the program's use it, one at a time, and never with the lock.
class Pending {
 public:
  explicit Pending(std::shared_ptr<const ErrorTarget> target) : errors(std::move(target)) {}
  virtual ~Pending() = default;

  static void* operator new(std::size_t size);
  static void operator delete(void* block, std::size_t size);

  virtual bool is_complete() = 0;

  /// It will never complete. That is no error while the program may still cancel it, but a call that would wait for
  /// it forever collects its failure instead.
  virtual bool is_stuck() const { return false; }
  bool ends_wait() { return is_complete() || is_stuck(); }

  /// An error that ends a wait or test, but leaves the request active: ULFM's MPIX_ERR_PROC_FAILED_PENDING.
  virtual std::optional<Error> interruption() const { return {}; }

  /// Once it is complete: fills the status, unless that is MPI_STATUS_IGNORE, and then throws the failure if there
  /// was one. It may be called again.
  virtual void collect(MPI_Status* status) = 0;

  /// Sets it going. A persistent request does so again after each completion.
  virtual void start() = 0;
  virtual void cancel() { fail(Failure::request, "this kind of request cannot be cancelled"); }

  const std::shared_ptr<const ErrorTarget> errors;

 private:
  friend class Request;
  /// Orphans are chained, so that keeping one needs no memory and cannot fail.
  Pending* next_orphan_ = nullptr;
};

enum class Persistence { once, persistent };

class Request {
 public:
  /// Unless the program has MPI_THREAD_MULTIPLE, the pools need no lock.
  static inline bool has_concurrent_callers = true;

  static Request* find(MPI_Request handle) { return table.find(handle); }

  /// Gives the program a handle, and starts the request unless it is persistent.
  static void publish(std::unique_ptr<Pending> pending, Persistence persistence, MPI_Request* handle);

  /// For a send that is over already. The native MPI keeps a complete request for its own sends to nobody, which
  /// serves.
  static void publish_complete_send(MPI_Request& handle) {
    NATIVE_CALL(MPI_Isend, nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm::private_self(), &handle);
  }

  /// Lets a started request complete with nobody waiting for it.
  static void orphan(std::unique_ptr<Pending> pending);
  /// Drops those that have.
  static void sweep_orphans();

  /// Gives the unused stand-ins back to the native MPI, before it finalizes.
  static void drain_pool();

  /// Null for a handle that the program has no right to any more.
  Pending* pending() const { return pending_.get(); }
  bool is_active() const { return is_active_; }

  void start();

  /// For a complete request: collects it, and frees it unless it is persistent. Returns its failure.
  std::optional<Error> conclude(MPI_Request& handle, MPI_Status* status, std::shared_ptr<const ErrorTarget>& target);
  void free(MPI_Request& handle);

  /// For MPIX calls that are refused.
  int refuse(const char* call) const { return CommErrors().refuse(call); }

 private:
  static Request& take_from_pool();

  static inline comm::HandleTable<MPI_Request, Request> table;

  MPI_Request handle_ = MPI_REQUEST_NULL;
  std::unique_ptr<Pending> pending_;
  bool is_persistent_ = false;
  bool is_active_ = false;
  Request* next_unused_ = nullptr;
};

/// Runs a call's work on a request, whose errors go to its handler.
int with_request(const char* call, Request& request, auto&& work) {
  if (request.pending() == nullptr) return CommErrors().raise(call, {Failure::request, "the request has been freed"});
  const std::shared_ptr<const ErrorTarget> target = request.pending()->errors;
  return guard(call, *target, work);
}

/// Each does nothing to MPI_STATUS_IGNORE, and leaves MPI_ERROR alone.
void set_status(MPI_Status* status, int source, int tag, std::size_t size, bool cancelled = false);
inline void set_empty_status(MPI_Status* status) { set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0); }

/// Fills the status, then throws the operation's failure if it has one.
inline void report(const comm::Outcome& outcome, MPI_Status* status) {
  if (status != MPI_STATUS_IGNORE) {
    set_status(status, outcome.source == comm::any ? MPI_ANY_SOURCE : outcome.source,
               outcome.tag == comm::any ? MPI_ANY_TAG : outcome.tag, outcome.size, outcome.cancelled);
  }
  if (outcome.error) [[unlikely]]
    throw Error(*outcome.error);
}

}  // namespace libdpm::api
