#include "comm/transport/worker.hpp"

#include "comm/transport/ucx.hpp"
#include "rte/base/clock.hpp"

namespace libdpm::comm {
namespace {

constexpr unsigned packet_id = 0;

ByteView view(const void* data, std::size_t size) { return {static_cast<const std::byte*>(data), size}; }

}  // namespace

struct Worker::Callbacks {
  static ucs_status_t packet(void* argument, const void* header, std::size_t header_size, void* data, std::size_t size,
                             const ucp_am_recv_param_t* parameters) {
    Worker& worker = *static_cast<Worker*>(argument);
    if (worker.owner_ == nullptr) return UCS_OK;
    if (!(parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)) [[likely]] {
      worker.owner_->arrived(view(header, header_size), view(data, size));
      return UCS_OK;
    }
    return announcement(worker, view(header, header_size), data, size);
  }

  [[gnu::noinline]] static ucs_status_t announcement(Worker& worker, ByteView header, void* descriptor,
                                                     std::size_t size) {
    worker.descriptors_.insert(descriptor);
    worker.owner_->announced(header, Rendezvous(worker.shared_from_this(), descriptor), size);
    return UCS_INPROGRESS;
  }

  static void sent(void* request, ucs_status_t status, void* argument) {
    UCX(ucp_request_free)(request);
    Shipment& shipment = *static_cast<Shipment*>(argument);
    if (status != UCS_OK) return broken(shipment.worker, nullptr, status);
    shipment.unlink();
    shipment.shipped(nullptr);
  }

  static void fetched(void* request, ucs_status_t status, std::size_t, void* argument) {
    sent(request, status, argument);
  }

  static void broken(void* argument, ucp_ep*, ucs_status_t status) {
    if (Owner* owner = static_cast<Worker*>(argument)->owner_) owner->troubled(UCX(ucs_status_string)(status));
  }

  /// Whether the operation that returned this is over already.
  static bool is_done(Worker& worker, ucs_status_ptr_t outcome) {
    if (UCS_PTR_IS_ERR(outcome)) broken(&worker, nullptr, UCS_PTR_STATUS(outcome));
    return outcome == nullptr;
  }

  /// Fills in the parameters that sends and fetches share, and returns what UCX is to take for the buffer.
  static void* describe(Worker& worker, Shipment& shipment, bool is_plain, ucp_request_param_t& parameters) {
    shipment.worker = &worker;
    parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS;
    parameters.user_data = &shipment;
    parameters.flags = 0;
    if (is_plain) return shipment.buffer.data();
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    parameters.datatype = worker.fabric_->buffer_datatype();
    return &shipment.buffer;
  }
};

Worker::Worker(std::shared_ptr<Fabric> fabric, Owner& owner) : fabric_(std::move(fabric)), owner_(&owner) {
  const ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                       .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  check_ucx(UCX(ucp_worker_create)(fabric_->context(), &parameters, &worker_),
            "make a worker, which takes file descriptors and room in /dev/shm");
  const ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                     UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                       .id = packet_id,
                                       .flags = UCP_AM_FLAG_WHOLE_MSG,
                                       .cb = Callbacks::packet,
                                       .arg = this};
  ucs_status_t status = UCX(ucp_worker_set_am_recv_handler)(worker_, &handler);
  if (status == UCS_OK) status = UCX(ucp_worker_get_efd)(worker_, &event_descriptor_);
  if (status != UCS_OK) shut_down();
  check_ucx(status, "set up a worker");
}

Bytes Worker::address() const {
  ucp_address_t* address = nullptr;
  std::size_t size = 0;
  check_ucx(UCX(ucp_worker_get_address)(worker_, &address, &size), "tell a worker's address");
  const ByteView bytes = view(address, size);
  Bytes copy(bytes.begin(), bytes.end());
  UCX(ucp_worker_release_address)(worker_, address);
  return copy;
}

ucp_ep* Worker::connect(ByteView address) {
  const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                   .address = reinterpret_cast<const ucp_address_t*>(address.data()),
                                   .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                   .err_handler = {Callbacks::broken, this}};
  ucp_ep* endpoint = nullptr;
  check_ucx(UCX(ucp_ep_create)(worker_, &parameters, &endpoint), "reach the peer");
  return endpoints_.emplace_back(endpoint);
}

bool Worker::send(ucp_ep* endpoint, Shipment& shipment) {
  ucp_request_param_t parameters;  // only the fields in its mask are read
  const void* data = Callbacks::describe(*this, shipment, shipment.buffer.is_contiguous(), parameters);
  parameters.cb.send = Callbacks::sent;
  parameters.flags = shipment.is_rendezvous ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER;
  return Callbacks::is_done(*this, UCX(ucp_am_send_nbx)(endpoint, packet_id, &shipment.header, shipment.header_size,
                                                        data, shipment.buffer.size(), &parameters));
}

bool Worker::send_at_once(ucp_ep* endpoint, const Header& header, ByteView payload) {
  static constexpr ucp_request_param_t now_or_never{.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
  return UCX(ucp_am_send_nbx)(endpoint, packet_id, &header, short_header_size, payload.data(), payload.size(),
                              &now_or_never) == nullptr;
}

bool Worker::progress() { return UCX(ucp_worker_progress)(worker_) != 0; }

bool Worker::arm() { return UCX(ucp_worker_arm)(worker_) == UCS_OK; }

void Worker::shut_down() {
  if (worker_ == nullptr) return;
  owner_ = nullptr;
  for (void* descriptor : std::exchange(descriptors_, {})) UCX(ucp_am_data_release)(worker_, descriptor);

  // A forced close needs nothing from the peer. The deadline only keeps a fault in UCX from becoming a hang.
  const Deadline deadline = deadline_after(Seconds(1));
  const ucp_request_param_t force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
  for (ucp_ep* endpoint : endpoints_) {
    const ucs_status_ptr_t closing = UCX(ucp_ep_close_nbx)(endpoint, &force);
    if (!UCS_PTR_IS_PTR(closing)) continue;
    while (UCX(ucp_request_check_status)(closing) == UCS_INPROGRESS && Clock::now() < deadline) progress();
    UCX(ucp_request_free)(closing);
  }
  while (progress() && Clock::now() < deadline) continue;
  UCX(ucp_worker_destroy)(std::exchange(worker_, nullptr));
  fabric_.reset();
}

bool Rendezvous::fetch(Shipment& shipment, std::size_t size) && {
  const std::shared_ptr<Worker> worker = std::move(worker_);
  worker->descriptors_.erase(descriptor_);
  const bool is_plain = shipment.buffer.is_contiguous() && size <= shipment.buffer.size();
  ucp_request_param_t parameters{};
  void* data = Worker::Callbacks::describe(*worker, shipment, is_plain, parameters);
  parameters.cb.recv_am = Worker::Callbacks::fetched;
  return Worker::Callbacks::is_done(*worker,
                                    UCX(ucp_am_recv_data_nbx)(worker->worker_, descriptor_, data, size, &parameters));
}

[[gnu::noinline]] void Rendezvous::release() {
  if (worker_->descriptors_.erase(descriptor_) > 0) UCX(ucp_am_data_release)(worker_->worker_, descriptor_);
}

}  // namespace libdpm::comm
