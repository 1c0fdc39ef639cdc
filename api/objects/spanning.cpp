#include "api/objects/spanning.hpp"

#include <deque>
#include <mutex>

#include "api/entry/handler.hpp"

namespace libdpm::api {
namespace {

/// Runs a call of the host's on a stand-in so that an error comes back here, and reaches the handler only once.
int with_errors_returned(MPI_Comm comm, auto&& call) {
  const Handler handler = Handler::of_comm(comm);
  HOST_CALL(MPI_Comm_set_errhandler, comm, MPI_ERRORS_RETURN);
  const int code = call();
  HOST_CALL(MPI_Comm_set_errhandler, comm, handler.get());
  return code;
}

// Two threads must not duplicate one communicator at once.
std::mutex duplicating;

}  // namespace

StandIn::~StandIn() {
  if (handle_ != MPI_COMM_NULL) HOST(MPI_Comm_free)(&handle_);
}

void StandIn::reserve(MPI_Comm model) {
  {
    const std::lock_guard lock(duplicating);
    if (HOST(MPI_Comm_dup)(comm::private_self(), &handle_) != MPI_SUCCESS) {
      handle_ = MPI_COMM_NULL;
      fail(Failure::other, "the host MPI is out of communicators; free or disconnect some");
    }
  }
  HOST_CALL(MPI_Comm_set_errhandler, handle_, Handler::of_comm(model).get());
}

void StandIn::reserve_copy(MPI_Comm original) {
  MPI_Comm copy = MPI_COMM_NULL;
  const int code = with_errors_returned(original, [&] { return HOST(MPI_Comm_dup)(original, &copy); });
  if (code != MPI_SUCCESS) {
    fail(comm::host_error(code, "MPI_Comm_dup").failure(),
         "an attribute's copy callback failed, or the host MPI is out of communicators");
  }
  handle_ = copy;
  HOST_CALL(MPI_Comm_set_errhandler, handle_, Handler::of_comm(original).get());
}

MPI_Comm Spanning::publish(StandIn stand_in, comm::CommunicatorPtr communicator, Info hints) {
  if (!communicator) return MPI_COMM_NULL;
  const auto spanning = std::make_shared<Spanning>();
  spanning->handle_ = stand_in.release();
  spanning->communicator_ = std::move(communicator);
  spanning->hints = std::move(hints);
  spanning->self_ = spanning;
  table.insert(spanning->handle_, spanning.get());
  return spanning->handle_;
}

void Spanning::free() {
  const Handler handler = Handler::of_comm(handle_);
  was_fatal_ = is_fatal(handler.get());
  freeing_thread_ = std::this_thread::get_id();
  is_being_freed_ = true;
  HOST_CALL(MPI_Comm_set_errhandler, handle_, MPI_ERRORS_RETURN);
  MPI_Comm host_handle = handle_;
  if (const int code = HOST(MPI_Comm_free)(&host_handle); code != MPI_SUCCESS) {
    is_being_freed_ = false;
    HOST_CALL(MPI_Comm_set_errhandler, handle_, handler.get());
    fail(comm::host_error(code, "MPI_Comm_free").failure(), "an attribute's delete callback failed");
  }
  table.erase(std::exchange(handle_, MPI_COMM_NULL), this);
  recent_plans.reset();
  communicator_.reset();

  // A thread that got the same handle from the host may have just found this object, and be about to read its flag.
  constexpr std::size_t kept = 256;
  static std::mutex mutex;
  static auto* const recently_freed = new std::deque<std::shared_ptr<Spanning>>;
  const std::lock_guard lock(mutex);
  recently_freed->push_back(std::move(self_));
  if (recently_freed->size() > kept) recently_freed->pop_front();
}

void Spanning::handle(int code, const std::string& text) const {
  if (handle_ != MPI_COMM_NULL) return CommErrors(handle_).handle(code, text);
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
