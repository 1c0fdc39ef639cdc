// Buffered sends. The attached buffer stays the native MPI's. libdpm copies each message to the heap, and holds itself
// to the same limit.

#include <limits>
#include <set>

#include "api/calls/messages.hpp"
#include "api/entry/route.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/task_request.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::api {

/// The accounts of the process's buffer, or of one communicator's.
class AttachedBuffer {
 public:
  /// A message's share.
  struct Room {
    std::uint64_t number = 0;
    std::int64_t size = 0;
  };

  void resize([[maybe_unused]] const void* buffer, std::int64_t size) {
#ifdef MPI_BUFFER_AUTOMATIC
    if (buffer == MPI_BUFFER_AUTOMATIC) size = std::numeric_limits<std::int64_t>::max();
#endif
    const std::lock_guard lock(mutex_);
    capacity_ = size;
  }

  Room take(std::int64_t size) {
    std::unique_lock lock(mutex_);
    if (size > capacity_ - in_use_) {
      lock.unlock();
      comm::make_progress(running_engine());
      Request::sweep_orphans();
      lock.lock();
    }
    if (size > capacity_ - in_use_) {
      fail(Failure::buffer, "a message of {} bytes does not fit the attached buffer, with {} of its {} bytes in use",
           size, in_use_, capacity_);
    }
    in_use_ += size;
    held_.insert(++taken_);
    return {taken_, size};
  }

  void give_back(const Room& room) {
    const std::lock_guard lock(mutex_);
    in_use_ -= room.size;
    held_.erase(room.number);
  }

  /// Waits for the messages that are in it now.
  static comm::Task<bool> flush(std::shared_ptr<AttachedBuffer> buffer) {
    const std::uint64_t last = buffer->taken_;
    co_await comm::until([&] { return buffer->has_sent(last) || (Request::sweep_orphans(), buffer->has_sent(last)); });
    co_return false;
  }

 private:
  bool has_sent(std::uint64_t last) {
    const std::lock_guard lock(mutex_);
    return held_.empty() || *held_.begin() > last;
  }

  std::mutex mutex_;
  std::int64_t capacity_ = 0;
  std::int64_t in_use_ = 0;
  std::atomic<std::uint64_t> taken_{0};
  std::set<std::uint64_t> held_;
};

namespace {

const std::shared_ptr<AttachedBuffer>& process_buffer() {
  // Programs detach it from their own static destructors.
  static const auto* const instance = new std::shared_ptr(std::make_shared<AttachedBuffer>());
  return *instance;
}

/// A copy on its way, which nobody waits for.
class BufferedCopy final : public PointToPointRequest {
 public:
  BufferedCopy(const comm::Buffer& original, const Address& to, const Spanning& comm, comm::Communicator& communicator)
      : PointToPointRequest({}, to, comm, communicator),
        attached_(comm.attached_buffer ? comm.attached_buffer : process_buffer()),
        copy_(original),
        room_(attached_->take(original.size())) {
    transfer_.buffer() = copy_.buffer();
  }
  ~BufferedCopy() override { attached_->give_back(room_); }

  void start() override {
    const comm::Locked locked(engine().progress_lock());
    transfer_.send(comm::PacketKind::message);
  }
  bool waits_for_receive() const {
    const comm::Locked locked(engine().progress_lock());
    return transfer_.waits_for_receiver();
  }

 private:
  std::shared_ptr<AttachedBuffer> attached_;
  Packed copy_;
  AttachedBuffer::Room room_;
};

/// It is complete as soon as it has started.
class BufferedSend final : public Pending {
 public:
  BufferedSend(const void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, const Spanning& comm)
      : Pending(comm.shared_from_this()),
        comm_(comm),
        communicator_(comm.shared_communicator()),
        buffer_(comm::buffer_of(data, count, type)),
        to_(destination(rank, tag, comm)) {}

  void start() override {
    if (!to_) return;
    auto copy = std::make_unique<BufferedCopy>(buffer_, to_, comm_, *communicator_);
    copy->start();
    // A small message needs no receive to leave, and programs count on its room being free again at once.
    comm::wait_until(running_engine(), [&] { return copy->is_complete() || copy->waits_for_receive(); });
    if (copy->is_complete()) copy->collect(MPI_STATUS_IGNORE);
    Request::orphan(std::move(copy));
  }

  bool is_complete() override { return true; }
  void collect(MPI_Status* status) override { set_empty_status(status); }
  void cancel() override {}

 private:
  const Spanning& comm_;
  comm::CommunicatorPtr communicator_;
  comm::Buffer buffer_;
  Address to_;
};

void send(const void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm) {
  BufferedSend(data, count, type, rank, tag, comm).start();
}

template <Persistence Form>
void send_request(const void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm,
                  MPI_Request* request) {
  Request::publish(std::make_unique<BufferedSend>(data, count, type, rank, tag, comm), Form, request);
}

void flush(const std::shared_ptr<AttachedBuffer>& buffer) {
  if (buffer) AttachedBuffer::flush(buffer).finish(running_engine(), comm::Expecting::data);
}

int attach(auto* native, void* buffer, auto size) {
  const int code = native(buffer, size);
  if (code == MPI_SUCCESS) process_buffer()->resize(buffer, size);
  return code;
}

int detach(auto* native, void* buffer, auto* size) {
  rte::current_call = "MPI_Buffer_detach";
  flush(process_buffer());
  process_buffer()->resize(nullptr, 0);
  return native(buffer, size);
}

}  // namespace

DPM_ROUTE_AND_LARGE(MPI_Bsend, 6, send)
DPM_ROUTE_AND_LARGE(MPI_Ibsend, 7, send_request<Persistence::once>)
DPM_ROUTE_AND_LARGE(MPI_Bsend_init, 7, send_request<Persistence::persistent>)

DPM_ENTRY_AS_DECLARED(MPI_Buffer_attach, 2) { return attach(NATIVE(MPI_Buffer_attach), DPM_ARGUMENTS(2)); }
DPM_ENTRY_AS_DECLARED(MPI_Buffer_detach, 2) { return detach(NATIVE(MPI_Buffer_detach), DPM_ARGUMENTS(2)); }

#if MPI_VERSION >= 4
DPM_ENTRY_AS_DECLARED(MPI_Buffer_attach_c, 2) { return attach(NATIVE(MPI_Buffer_attach_c), DPM_ARGUMENTS(2)); }
DPM_ENTRY_AS_DECLARED(MPI_Buffer_detach_c, 2) { return detach(NATIVE(MPI_Buffer_detach_c), DPM_ARGUMENTS(2)); }
#endif

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
namespace {

int attach_to(auto* native, MPI_Comm comm, void* buffer, auto size) {
  const int code = native(comm, buffer, size);
  if (Spanning* ours = Spanning::find(comm); ours != nullptr && code == MPI_SUCCESS) {
    ours->attached_buffer = std::make_shared<AttachedBuffer>();
    ours->attached_buffer->resize(buffer, size);
  }
  return code;
}

int detach_from(auto* native, MPI_Comm comm, void* buffer, auto* size) {
  rte::current_call = "MPI_Comm_detach_buffer";
  if (Spanning* ours = Spanning::find(comm)) flush(std::exchange(ours->attached_buffer, nullptr));
  return native(comm, buffer, size);
}

void flush_own(Spanning& comm) { flush(comm.attached_buffer); }

void start_flush_own(Spanning& comm, MPI_Request* request) {
  require(request, "request");
  const auto buffer = comm.attached_buffer ? comm.attached_buffer : std::make_shared<AttachedBuffer>();
  Request::publish(std::make_unique<TaskRequest>(comm.shared_from_this(), AttachedBuffer::flush(buffer)),
                   Persistence::once, request);
}

comm::Task<bool> flush_beside_native(MPI_Request native) {
  co_await AttachedBuffer::flush(process_buffer());
  co_await comm::native_request(native);
  co_return false;
}

}  // namespace

DPM_ENTRY_AS_DECLARED(MPI_Comm_attach_buffer, 3) { return attach_to(NATIVE(MPI_Comm_attach_buffer), DPM_ARGUMENTS(3)); }
DPM_ENTRY_AS_DECLARED(MPI_Comm_attach_buffer_c, 3) {
  return attach_to(NATIVE(MPI_Comm_attach_buffer_c), DPM_ARGUMENTS(3));
}
DPM_ENTRY_AS_DECLARED(MPI_Comm_detach_buffer, 3) {
  return detach_from(NATIVE(MPI_Comm_detach_buffer), DPM_ARGUMENTS(3));
}
DPM_ENTRY_AS_DECLARED(MPI_Comm_detach_buffer_c, 3) {
  return detach_from(NATIVE(MPI_Comm_detach_buffer_c), DPM_ARGUMENTS(3));
}
DPM_ROUTE(MPI_Comm_flush_buffer, 1, flush_own)
DPM_ROUTE(MPI_Comm_iflush_buffer, 2, start_flush_own)

DPM_ENTRY(MPI_Buffer_flush, ()) {
  rte::current_call = "MPI_Buffer_flush";
  flush(process_buffer());
  return NATIVE(MPI_Buffer_flush)();
}

DPM_ENTRY(MPI_Buffer_iflush, (MPI_Request * request)) {
  const int code = NATIVE(MPI_Buffer_iflush)(request);
  if (code != MPI_SUCCESS || running_engine() == nullptr) return code;
  return guard("MPI_Buffer_iflush", CommErrors(), [&] {
    Request::publish(std::make_unique<TaskRequest>(std::make_shared<CommErrors>(), flush_beside_native(*request)),
                     Persistence::once, request);
  });
}
#endif

}  // namespace libdpm::api
