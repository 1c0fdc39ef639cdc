// Buffered sends. The attached buffer stays the host's. libdpm copies each message to the heap, and holds itself to
// the same limit.

#include <atomic>

#include "api/calls/messages.hpp"
#include "api/entry/route.hpp"

namespace libdpm::api {
namespace {

std::atomic<std::int64_t> capacity{0};
std::atomic<std::int64_t> in_use{0};

bool take_room(std::int64_t size) {
  if (in_use.fetch_add(size) + size <= capacity) return true;
  in_use -= size;
  return false;
}

/// A copy on its way, which nobody waits for.
class BufferedCopy final : public LegRequest {
 public:
  /// Its room has been taken.
  BufferedCopy(const comm::Buffer& original, const Address& to, const Spanning& comm, comm::Communicator& communicator)
      : LegRequest({}, to, comm, communicator), copy_(original) {
    leg_.buffer() = copy_.buffer();
  }
  ~BufferedCopy() override { in_use -= leg_.buffer().size(); }

  void start() override {
    const comm::Locked locked(comm::engine().monitor());
    leg_.send(comm::PacketKind::message);
  }
  bool waits_for_receive() const { return leg_.is_rendezvous(); }

 private:
  Packed copy_;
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
    if (!take_room(buffer_.size())) {
      comm::make_progress();
      Request::sweep_orphans();
      if (!take_room(buffer_.size())) {
        fail(Failure::buffer, "a message of {} bytes does not fit the attached buffer, with {} of its {} bytes in use",
             buffer_.size(), in_use.load(), capacity.load());
      }
    }
    auto copy = std::make_unique<BufferedCopy>(buffer_, to_, comm_, *communicator_);
    copy->start();
    // A small message needs no receive to leave, and programs count on its room being free again at once.
    if (!copy->waits_for_receive()) comm::wait_until([&] { return copy->is_complete(); });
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

int attached(int code, MPI_Count size) {
  if (code == MPI_SUCCESS) capacity = size;
  return code;
}

void await_copies() {
  rte::current_call = "MPI_Buffer_detach";
  comm::wait_until([] { return in_use == 0 || (Request::sweep_orphans(), in_use == 0); });
  capacity = 0;
}

}  // namespace

DPM_ROUTE_AND_LARGE(MPI_Bsend, 6, send)
DPM_ROUTE_AND_LARGE(MPI_Ibsend, 7, send_request<Persistence::once>)
DPM_ROUTE_AND_LARGE(MPI_Bsend_init, 7, send_request<Persistence::persistent>)

DPM_ENTRY(MPI_Buffer_attach, (void* buffer, int size)) { return attached(HOST(MPI_Buffer_attach)(buffer, size), size); }

DPM_ENTRY(MPI_Buffer_detach, (void* buffer, int* size)) {
  await_copies();
  return HOST(MPI_Buffer_detach)(buffer, size);
}

#if MPI_VERSION >= 4
DPM_ENTRY(MPI_Buffer_attach_c, (void* buffer, MPI_Count size)) {
  return attached(HOST(MPI_Buffer_attach_c)(buffer, size), size);
}

DPM_ENTRY(MPI_Buffer_detach_c, (void* buffer, MPI_Count* size)) {
  await_copies();
  return HOST(MPI_Buffer_detach_c)(buffer, size);
}
#endif

}  // namespace libdpm::api
