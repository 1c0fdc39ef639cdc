#include "api/calls/messages.hpp"
#include "api/entry/route.hpp"
#include "api/entry/runtime.hpp"

namespace libdpm::api {

void refuse_rank(int rank, const comm::Communicator& communicator) {
  fail(Failure::rank, "rank {} is not in a {}group of {}", rank, communicator.is_inter() ? "remote " : "",
       communicator.remote_group().size());
}

void refuse_tag(int tag) { fail(Failure::tag, "tag {} is not between 0 and {}", tag, tag_upper_bound); }

std::optional<Error> PointToPoint::interruption() const {
  if (!operation_.outlasts_failures || engine().failures() == 0) return {};
  const comm::Locked locked(engine().progress_lock());
  // Once the operation is matched, its context may be gone.
  const std::optional<Error> failure = operation_.is_unmatched() ? context_.unacknowledged_failure() : std::nullopt;
  if (!failure) return {};
  return Error(Failure::process_failed_pending, fmt::format("the receive is still pending, but {}", failure->what()));
}

namespace {

using comm::buffer_of;
using comm::Locked;
using comm::PacketKind;

// A ready send is a standard one: there is nothing to gain from knowing that the receive is posted.
constexpr PacketKind standard = PacketKind::message;
constexpr PacketKind synchronous = PacketKind::synchronous_message;
using enum Persistence;

/// Most small messages are gone before there is anything to wait for.
template <PacketKind Mode>
[[gnu::always_inline]] inline bool send_at_once(const comm::Buffer& buffer, const Address& to, const Spanning& comm) {
  if (Mode != standard || !to || !comm::Context::is_tiny(buffer)) return false;
  const Locked locked(engine().progress_lock());
  return comm.communicator().context().send_at_once(buffer, to->traffic_class, to->source, to->tag);
}

template <PacketKind Mode>
void send(const void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm) {
  const Address to = destination(rank, tag, comm);
  comm::Buffer buffer = buffer_of(data, count, type);
  if (send_at_once<Mode>(buffer, to, comm)) return;
  PointToPoint leg(std::move(buffer), to, comm.communicator());
  {
    const Locked locked(engine().progress_lock());
    leg.send(Mode);
  }
  comm::wait_until(
      running_engine(), [&] { return leg.is_done(); }, comm::Expecting::message);
  leg.collect(MPI_STATUS_IGNORE);
}

void receive(void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm, MPI_Status* status) {
  PointToPoint leg(buffer_of(data, count, type), source(rank, tag, comm), comm.communicator());
  {
    const Locked locked(engine().progress_lock());
    leg.receive();
  }
  comm::wait_until(
      running_engine(), [&] { return leg.is_done(); }, comm::Expecting::message);
  leg.collect(status);
}

template <PacketKind Mode>
class SendRequest final : public PointToPointRequest {
 public:
  using PointToPointRequest::PointToPointRequest;
  void start() override {
    const Locked locked(engine().progress_lock());
    transfer_.send(Mode);
  }
};

class ReceiveRequest final : public PointToPointRequest {
 public:
  using PointToPointRequest::PointToPointRequest;
  void start() override {
    if (transfer_.address() && transfer_.address()->source == comm::any && follows_ulfm()) transfer_.outlast_failures();
    const Locked locked(engine().progress_lock());
    transfer_.receive();
  }

  bool is_complete() override { return transfer_.is_done() && (!transfer_.is_forsaken() || is_polled_in_vain()); }
  bool is_stuck() const override { return transfer_.is_forsaken(); }
  std::optional<Error> interruption() const override { return transfer_.interruption(); }

  void cancel() override {
    transfer_.cancel();
    if (transfer_.is_forsaken()) transfer_.set_cancelled();
  }

 private:
  bool is_polled_in_vain() const {
    const comm::CommunicatorPtr& communicator = static_cast<const Spanning&>(*errors).shared_communicator();
    const Address& from = transfer_.address();
    return communicator && from && running_runtime()->parent_polling.is_in_vain(*communicator, from->source);
  }
};

template <PacketKind Mode, Persistence Form>
void send_request(const void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm,
                  MPI_Request* request) {
  require(request, "request");
  const Address to = destination(rank, tag, comm);
  comm::Buffer buffer = buffer_of(data, count, type);
  if (Form == once && send_at_once<Mode>(buffer, to, comm)) return Request::publish_complete_send(*request);
  Request::publish(std::make_unique<SendRequest<Mode>>(std::move(buffer), to, comm, Form), Form, request);
}

template <Persistence Form>
void receive_request(void* data, MPI_Count count, MPI_Datatype type, int rank, int tag, Spanning& comm,
                     MPI_Request* request) {
  Request::publish(std::make_unique<ReceiveRequest>(buffer_of(data, count, type), source(rank, tag, comm), comm, Form),
                   Form, request);
}

/// A send and a receive at once, in all four forms.
class Swap final : public Pending {
 public:
  enum class Buffers { separate, same };

  Swap(comm::Buffer out, const Address& to, comm::Buffer in, const Address& from, Buffers buffers, const Spanning& comm)
      : Pending(comm.shared_from_this()),
        out_(std::move(out), to, comm.communicator()),
        in_(std::move(in), from, comm.communicator()) {
    if (buffers == Buffers::same) out_.buffer() = copy_.emplace(out_.buffer()).buffer();
  }

  void start() override {
    const Locked locked(engine().progress_lock());
    // A receive may copy a long message at once, and the peer could have been copying ours meanwhile.
    out_.send(standard);
    in_.receive();
  }

  bool is_complete() override {
    // The answer to a message that could not be sent is not worth waiting for.
    if (out_.is_done() && !in_.is_done() && out_.has_failed()) in_.cancel();
    return in_.is_done() && out_.is_done();
  }

  void collect(MPI_Status* status) override {
    in_.collect(status);
    out_.collect(MPI_STATUS_IGNORE);
  }

 private:
  std::optional<Packed> copy_;
  PointToPoint out_;
  PointToPoint in_;
};

void complete_swap(MPI_Status* status, auto&&... arguments) {
  Swap swap(arguments...);
  swap.start();
  comm::wait_until(
      running_engine(), [&] { return swap.is_complete(); }, comm::Expecting::message);
  swap.collect(status);
}

[[maybe_unused]] void complete_swap(MPI_Request* request, auto&&... arguments) {
  Request::publish(std::make_unique<Swap>(arguments...), once, request);
}

template <class Result>
void send_receive(const void* out, MPI_Count out_count, MPI_Datatype out_type, int to, int out_tag, void* in,
                  MPI_Count in_count, MPI_Datatype in_type, int from, int in_tag, Spanning& comm, Result* result) {
  complete_swap(result, buffer_of(out, out_count, out_type), destination(to, out_tag, comm),
                buffer_of(in, in_count, in_type), source(from, in_tag, comm), Swap::Buffers::separate, comm);
}

template <class Result>
void send_receive_replace(void* data, MPI_Count count, MPI_Datatype type, int to, int out_tag, int from, int in_tag,
                          Spanning& comm, Result* result) {
  const comm::Buffer buffer = buffer_of(data, count, type);
  complete_swap(result, buffer, destination(to, out_tag, comm), buffer, source(from, in_tag, comm), Swap::Buffers::same,
                comm);
}

}  // namespace

DPM_ROUTE_AND_LARGE(MPI_Send, 6, send<standard>)
DPM_ROUTE_AND_LARGE(MPI_Rsend, 6, send<standard>)
DPM_ROUTE_AND_LARGE(MPI_Ssend, 6, send<synchronous>)
DPM_ROUTE_AND_LARGE(MPI_Recv, 7, receive)

DPM_ROUTE_AND_LARGE(MPI_Isend, 7, send_request<standard, once>)
DPM_ROUTE_AND_LARGE(MPI_Irsend, 7, send_request<standard, once>)
DPM_ROUTE_AND_LARGE(MPI_Issend, 7, send_request<synchronous, once>)
DPM_ROUTE_AND_LARGE(MPI_Irecv, 7, receive_request<once>)

DPM_ROUTE_AND_LARGE(MPI_Send_init, 7, send_request<standard, persistent>)
DPM_ROUTE_AND_LARGE(MPI_Rsend_init, 7, send_request<standard, persistent>)
DPM_ROUTE_AND_LARGE(MPI_Ssend_init, 7, send_request<synchronous, persistent>)
DPM_ROUTE_AND_LARGE(MPI_Recv_init, 7, receive_request<persistent>)

DPM_ROUTE_AND_LARGE(MPI_Sendrecv, 12, send_receive<MPI_Status>)
DPM_ROUTE_AND_LARGE(MPI_Sendrecv_replace, 9, send_receive_replace<MPI_Status>)
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
DPM_ROUTE_AND_LARGE(MPI_Isendrecv, 12, send_receive<MPI_Request>)
DPM_ROUTE_AND_LARGE(MPI_Isendrecv_replace, 9, send_receive_replace<MPI_Request>)
#endif

}  // namespace libdpm::api
