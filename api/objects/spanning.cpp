#include "api/objects/spanning.hpp"

#include <mutex>

#include "api/entry/handler.hpp"

namespace libdpm::api {
namespace {

// Two threads must not duplicate one communicator at once.
std::mutex duplicating;

/// MPICH 5.0 returns MPI_SUCCESS once the program's own error handler has returned. Only the handle shows the error.
Failure failure_of(int code, const char* call) {
  return code == MPI_SUCCESS ? Failure::other : comm::native_error(code, call).failure();
}

}  // namespace

StandIn::~StandIn() {
  if (handle_ != MPI_COMM_NULL) NATIVE(MPI_Comm_free)(&handle_);
}

void StandIn::reserve(MPI_Comm model) {
  set_memory_aside();
  {
    const std::lock_guard lock(duplicating);
    if (NATIVE(MPI_Comm_dup)(comm::private_self(), &handle_) != MPI_SUCCESS) {
      handle_ = MPI_COMM_NULL;
      fail(Failure::other, "the native MPI is out of communicators; free or disconnect some");
    }
  }
  NATIVE_CALL(MPI_Comm_set_errhandler, handle_, Handler::of_comm(model).get());
}

void StandIn::reserve_copy(MPI_Comm original) {
  MPI_Comm copy = MPI_COMM_NULL;
  if (const int code = NATIVE(MPI_Comm_dup)(original, &copy); code != MPI_SUCCESS || copy == MPI_COMM_NULL) {
    if (const Spanning* ours = Spanning::find(original)) ours->note_handled_error();
    fail(failure_of(code, "MPI_Comm_dup"),
         "an attribute's copy callback failed, or the native MPI is out of communicators");
  }
  handle_ = copy;
}

Spanning& Spanning::enter(MPI_Comm handle, comm::CommunicatorPtr communicator) {
  const auto spanning = std::make_shared<Spanning>();
  table.insert(handle, spanning.get());
  spanning->handle_ = handle;
  spanning->communicator_ = std::move(communicator);
  spanning->self_ = spanning;
  return *spanning;
}

MPI_Comm Spanning::publish(StandIn stand_in, comm::CommunicatorPtr communicator, Info hints) {
  if (!communicator) return MPI_COMM_NULL;
  enter(stand_in.get(), std::move(communicator)).hints = std::move(hints);
  return stand_in.release();
}

void Spanning::publish_world(comm::CommunicatorPtr communicator) { enter(MPI_COMM_WORLD, std::move(communicator)); }

void Spanning::free() {
  was_fatal_ = is_fatal(Handler::of_comm(handle_).get());
  MPI_Comm native_handle = handle_;
  const BeingFreed being_freed(handle_, *this);
  table.erase(handle_, this);
  if (const int code = NATIVE(MPI_Comm_free)(&native_handle); code != MPI_SUCCESS || native_handle != MPI_COMM_NULL) {
    table.insert(handle_, this);
    note_handled_error();
    fail(failure_of(code, "MPI_Comm_free"), "an attribute's delete callback failed");
  }
  handle_ = MPI_COMM_NULL;
  recent_plans.reset();
  communicator_.reset();
  self_.reset();
}

void Spanning::handle(int code, const std::string& text) const {
  if (std::thread::id self = std::this_thread::get_id(); handled_for_.compare_exchange_strong(self, {})) return;
  // While another thread frees it, it counts as freed.
  if (find(handle_) == this) return CommErrors(handle_).handle(code, text);
  if (was_fatal_) die(code, text);
}

comm::Communicator& require_intra(const Spanning& comm) {
  if (comm.communicator().is_inter()) fail(Failure::comm, "this call takes no intercommunicator");
  return comm.communicator();
}

comm::Communicator& require_inter(const Spanning& comm) {
  if (!comm.communicator().is_inter()) fail(Failure::comm, "this call takes an intercommunicator");
  return comm.communicator();
}

}  // namespace libdpm::api
