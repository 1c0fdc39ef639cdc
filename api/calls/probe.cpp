// Probes, and receives of the messages that a matched probe has set aside.

#include <mutex>

#include "api/calls/messages.hpp"
#include "api/entry/route.hpp"
#include "api/entry/runtime.hpp"

namespace libdpm::api {
namespace {

using comm::Locked;

/// A message that a matched probe has set aside. Its stand-in is a real native message, from this process to
/// itself, which stays unreceived and serves again.
class Matched {
 public:
  static Matched* find(const MPI_Message* handle) { return handle == nullptr ? nullptr : table.find(*handle); }

  static Matched& take_from_pool() {
    const std::lock_guard lock(pool_mutex);
    if (first_unused != nullptr) return *std::exchange(first_unused, first_unused->next_unused_);
    auto made = std::make_unique<Matched>();
    NATIVE_CALL(MPI_Isend, nullptr, 0, MPI_BYTE, 0, tag, comm::private_self(), &made->send_);
    NATIVE_CALL(MPI_Mprobe, 0, tag, comm::private_self(), &made->handle, MPI_STATUS_IGNORE);
    table.insert(made->handle, made.get());
    return *made.release();
  }

  void return_to_pool() {
    comm.reset();
    communicator.reset();
    const std::lock_guard lock(pool_mutex);
    next_unused_ = std::exchange(first_unused, this);
  }

  static void drain_pool() {
    while (first_unused != nullptr) {
      const std::unique_ptr<Matched> unused(std::exchange(first_unused, first_unused->next_unused_));
      table.erase(unused->handle, unused.get());
      NATIVE_CALL(MPI_Mrecv, nullptr, 0, MPI_BYTE, &unused->handle, MPI_STATUS_IGNORE);
      NATIVE_CALL(MPI_Wait, &unused->send_, MPI_STATUS_IGNORE);
    }
  }

  MPI_Message handle = MPI_MESSAGE_NULL;
  std::unique_ptr<comm::Message> message;
  std::shared_ptr<const Spanning> comm;
  comm::CommunicatorPtr communicator;

 private:
  static constexpr int tag = 1;
  static inline comm::HandleTable<MPI_Message, Matched> table;
  static inline std::mutex pool_mutex;
  static inline Matched* first_unused = nullptr;

  MPI_Request send_ = MPI_REQUEST_NULL;
  Matched* next_unused_ = nullptr;
};

/// Looks once. If there is a message and `handle` is not null, sets it aside.
bool look(const Address& from, Spanning& comm, MPI_Message* handle, MPI_Status* status) {
  if (!from) {
    if (handle != nullptr) *handle = MPI_MESSAGE_NO_PROC;
    set_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    return true;
  }
  comm::Context& context = comm.communicator().context();
  // Taken first, so that a failure to get one loses no message.
  const auto give_back = [](Matched* unused) { unused->return_to_pool(); };
  std::unique_ptr<Matched, decltype(give_back)> spare(handle == nullptr ? nullptr : &Matched::take_from_pool());
  std::unique_lock lock(engine().progress_lock());
  comm::Message* message = context.probe(*from);
  if (message == nullptr) return false;
  const comm::Envelope envelope = message->envelope;
  const std::size_t size = message->size();
  comm::Message* claimed = handle == nullptr ? nullptr : context.claim(*message).release();
  lock.unlock();

  set_status(status, envelope.source - context.membership().remote_first, envelope.tag, size);
  if (handle == nullptr) return true;
  Matched& matched = *spare.release();
  matched.message.reset(claimed);
  matched.comm = comm.shared_from_this();
  matched.communicator = comm.shared_communicator();
  *handle = matched.handle;
  return true;
}

void await_message(int rank, int tag, Spanning& comm, MPI_Message* handle, MPI_Status* status) {
  const Address from = source(rank, tag, comm);
  comm::wait_until(
      running_engine(), [&] { return look(from, comm, handle, status); }, comm::Expecting::message);
}

void check_for_message(int rank, int tag, Spanning& comm, int* flag, MPI_Message* handle, MPI_Status* status) {
  const Address from = source(rank, tag, comm);
  require(flag, "flag") = 0;
  comm::make_progress(running_engine());
  const comm::Problem problem = problem_of([&] { *flag = look(from, comm, handle, status); });
  if (!problem) return;
  const bool has_finalized = problem->failure() == Failure::other;
  if (!has_finalized || (from && running_runtime()->parent_polling.is_in_vain(comm.communicator(), from->source)))
    throw Error(*problem);
}

void probe(int rank, int tag, Spanning& comm, MPI_Status* status) { await_message(rank, tag, comm, nullptr, status); }

void iprobe(int rank, int tag, Spanning& comm, int* flag, MPI_Status* status) {
  check_for_message(rank, tag, comm, flag, nullptr, status);
}

void mprobe(int rank, int tag, Spanning& comm, MPI_Message* handle, MPI_Status* status) {
  await_message(rank, tag, comm, &require(handle, "message"), status);
}

void improbe(int rank, int tag, Spanning& comm, int* flag, MPI_Message* handle, MPI_Status* status) {
  check_for_message(rank, tag, comm, flag, &require(handle, "message"), status);
}

class MatchedReceive final : public PointToPointRequest {
 public:
  MatchedReceive(comm::Buffer buffer, Matched& matched)
      : PointToPointRequest(std::move(buffer), comm::Envelope(), *matched.comm, *matched.communicator),
        matched_(matched) {}

  void start() override {
    {
      const Locked locked(engine().progress_lock());
      transfer_.receive(std::move(matched_.message));
    }
    matched_.return_to_pool();
  }

 private:
  Matched& matched_;
};

void take(const comm::Buffer& buffer, Matched& matched, MPI_Message& handle, MPI_Status* status) {
  MatchedReceive receive(buffer, matched);
  receive.start();
  handle = MPI_MESSAGE_NULL;
  comm::wait_until(running_engine(), [&] { return receive.is_complete(); });
  receive.collect(status);
}

void take(const comm::Buffer& buffer, Matched& matched, MPI_Message& handle, MPI_Request* request) {
  Request::publish(std::make_unique<MatchedReceive>(buffer, matched), Persistence::once, request);
  handle = MPI_MESSAGE_NULL;
}

int receive(const char* call, auto* native, void* data, auto count, MPI_Datatype type, MPI_Message* handle,
            auto* result) {
  Matched* matched = Matched::find(handle);
  if (matched == nullptr) return native(data, count, type, handle, result);
  if (!matched->message) return CommErrors().raise(call, {Failure::argument, "the message has been received already"});
  const std::shared_ptr<const Spanning> comm = matched->comm;
  return guard(call, *comm, [&] { take(comm::buffer_of(data, count, type), *matched, *handle, result); });
}

}  // namespace

void drain_message_pool() { Matched::drain_pool(); }

DPM_ROUTE(MPI_Probe, 4, probe)
DPM_ROUTE(MPI_Iprobe, 5, iprobe)
DPM_ROUTE(MPI_Mprobe, 5, mprobe)
DPM_ROUTE(MPI_Improbe, 6, improbe)

DPM_ENTRY_AS_DECLARED(MPI_Mrecv, 5) { return receive("MPI_Mrecv", NATIVE(MPI_Mrecv), DPM_ARGUMENTS(5)); }
DPM_ENTRY_AS_DECLARED(MPI_Imrecv, 5) { return receive("MPI_Imrecv", NATIVE(MPI_Imrecv), DPM_ARGUMENTS(5)); }
#if MPI_VERSION >= 4
DPM_ENTRY_AS_DECLARED(MPI_Mrecv_c, 5) { return receive("MPI_Mrecv_c", NATIVE(MPI_Mrecv_c), DPM_ARGUMENTS(5)); }
DPM_ENTRY_AS_DECLARED(MPI_Imrecv_c, 5) { return receive("MPI_Imrecv_c", NATIVE(MPI_Imrecv_c), DPM_ARGUMENTS(5)); }
#endif

}  // namespace libdpm::api
