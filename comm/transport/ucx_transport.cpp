#include "comm/transport/ucx_transport.hpp"

#include <array>
#include <optional>
#include <set>
#include <unordered_map>

#include "comm/transport/ucx_context.hpp"
#include "rte/base/clock.hpp"
#include "rte/base/log.hpp"
#include "rte/workarounds/ucx.hpp"

namespace libdpm::comm {
namespace {

constexpr unsigned packet_handler = 0;
/// Packets that UCX may hold for one peer.
constexpr int most_ucx_sends = 32;
/// Below this, registering a buffer costs more than copying it.
constexpr std::size_t least_registered = 256 << 10;

/// Names an endpoint within its process, for good. UCX's callbacks carry this, as they may outlive the endpoint.
using EndpointId = std::uint64_t;

/// An active message's header: the receiver's endpoint, and then the packet's header.
using AmHeader = std::array<std::byte, sizeof(EndpointId) + sizeof(Header)>;

ByteView view(const void* data, std::size_t size) { return {static_cast<const std::byte*>(data), size}; }

/// A 64-bit number, and bytes of UCX's.
Bytes join(std::uint64_t number, ByteView rest) {
  Bytes bytes(sizeof number + rest.size());
  std::memcpy(bytes.data(), &number, sizeof number);
  std::ranges::copy(rest, bytes.data() + sizeof number);
  return bytes;
}

std::uint64_t first_number(ByteView bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

class UcxEndpoint;

class UcxTransport final : public Transport {
 public:
  UcxTransport(std::function<void()> has_work, std::function<bool()> poll_links);
  ~UcxTransport() override;

  FastEndpointPtr open(Endpoint::Listener& listener) override;
  bool poll() override;
  bool arm() override;
  int event_descriptor() const override { return event_descriptor_; }

 private:
  friend class UcxEndpoint;

  static ucs_status_t arrived(void* transport, const void* prefix, std::size_t prefix_size, void* payload,
                              std::size_t size, const ucp_am_recv_param_t*);
  void deliver(ByteView prefix, ByteView payload);
  UcxEndpoint* find(EndpointId id) const;
  /// Its listener hears of that once UCX has returned.
  void note_news(EndpointId id);
  /// Drives UCX until the condition holds, and tells no listener anything meanwhile.
  void await(const std::function<bool()>& condition);

  const std::function<void()> has_work_;
  const bool uses_rma_ = rte::ucx_workarounds::is_rma_safe();
  rte::ucx_workarounds::AddressesFirst addresses_;
  std::unordered_map<EndpointId, UcxEndpoint*> endpoints_;
  EndpointId last_id_ = 0;
  /// Those whose probe has yet to leave.
  std::set<EndpointId> probing_;
  std::set<EndpointId> with_news_;
  bool is_awaiting_ = false;
  /// The prefixes and payloads that came during an await().
  std::vector<std::pair<Bytes, Bytes>> set_aside_;
  UcxContext context_ = start_ucx_context();
  UcxWorker worker_ = start_ucx_worker(context_);
  int event_descriptor_ = -1;
};

class UcxEndpoint final : public FastEndpoint {
 public:
  UcxEndpoint(UcxTransport& transport, Listener& listener, EndpointId id)
      : FastEndpoint({.largest_payload = 64 << 10, .fragment_size = 64 << 10, .may_lose_packets = true}),
        listener_(listener),
        transport_(transport),
        id_(id) {}

  Address take_address() override {
    const DivertedUcxLog diverted;
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check_ucx(UCX(ucp_worker_get_address)(worker(), &address, &size), "tell a worker's address");
    Address own{join(id_, view(address, size))};
    UCX(ucp_worker_release_address)(worker(), address);
    return own;
  }

  void connect(Address peers) override {
    if (peers.bytes.size() <= sizeof peer_id_) fail(Failure::other, "its address is malformed");
    peer_id_ = first_number(peers.bytes);
    const auto broken = [](void* endpoint, ucp_ep*, ucs_status_t status) {
      static_cast<UcxEndpoint*>(endpoint)->note(status);
    };
    const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                   UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                     .address = reinterpret_cast<const ucp_address_t*>(&peers.bytes[sizeof peer_id_]),
                                     .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                     .err_handler = {broken, this}};
    const DivertedUcxLog diverted;
    ucp_ep* made = nullptr;
    check_ucx(UCX(ucp_ep_create)(worker(), &parameters, &made), "reach the peer");
    endpoint_ = made;
    transport_.addresses_.stop_expecting();
    transport_.has_work_();
  }

  bool send(const Header& header, const Buffer& payload) override {
    if (header.kind != PacketKind::probe) return send_packet(header, payload);
    transport_.probing_.insert(id_);
    return true;
  }

  RemoteKey expose(std::uint32_t id, const Buffer& buffer) override {
    if (buffer.size() < least_registered || !transport_.uses_rma_) return {};
    const DivertedUcxLog diverted;
    const ucp_mem_map_params_t region{
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_PROT,
        .address = buffer.data(),
        .length = buffer.size(),
        .prot = UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ};
    ucp_mem_h memory = nullptr;
    if (UCX(ucp_mem_map)(context(), &region, &memory) != UCS_OK) return {};
    exposed_[id] = memory;
    void* packed = nullptr;
    std::size_t size = 0;
    if (UCX(ucp_rkey_pack)(context(), memory, &packed, &size) != UCS_OK) return {};
    RemoteKey key = join(reinterpret_cast<std::uintptr_t>(buffer.data()), view(packed, size));
    UCX(ucp_rkey_buffer_release)(packed);
    return key;
  }

  void release(std::uint32_t id) override {
    if (const auto exposed = exposed_.extract(id)) UCX(ucp_mem_unmap)(context(), exposed.mapped());
  }

  Get get(std::uint32_t id, ByteView key, const Buffer& into) override {
    const DivertedUcxLog diverted;
    ucp_rkey_h unpacked = nullptr;
    if (endpoint_ == nullptr || failure_ || key.size() <= sizeof(std::uint64_t) ||
        UCX(ucp_ep_rkey_unpack)(endpoint_, &key[sizeof(std::uint64_t)], &unpacked) != UCS_OK) {
      return Get::impossible;
    }
    auto* const request = new Request{transport_, id_, id};
    request->key = unpacked;
    const ucp_request_param_t parameters = parameters_for(*request, 0);
    ++gets_;
    track(request, UCX(ucp_get_nbx)(endpoint_, into.data(), into.size(), first_number(key), unpacked, &parameters));
    return Get::pending;
  }

  void drain() override {
    // A poll may close this endpoint. And a peer that goes on sending must not keep this from ending.
    UcxTransport& transport = transport_;
    for (int polls = 0; polls < 4096 && transport.poll(); ++polls) continue;
  }

  /// False while the probe would have to wait for UCX's wire-up.
  bool try_probe() {
    if (!failure_ && !is_wired_up()) return false;
    send_packet(probe, {});
    if (probe_order_.own_probe_has_left() && !failure_) receive(probe, {});
    return true;
  }

  void receive(const Header& header, ByteView payload) {
    if (probe_order_.packet_has_arrived()) listener_.receive(*this, header, payload);
  }

  /// The listener may close this endpoint, but only in the last of these.
  void tell_news() {
    for (const std::uint32_t id : std::exchange(complete_gets_, {})) listener_.got(id);
    if (!failure_) return listener_.has_room();
    listener_.closed(*this, fmt::format("UCX lost touch with the peer: {}", UCX(ucs_status_string)(*failure_)));
  }

 private:
  /// What UCX needs until a send or a get is over.
  struct Request {
    UcxTransport& transport;
    EndpointId endpoint;
    std::optional<std::uint32_t> get;
    AmHeader prefix;
    Bytes payload;
    ucp_rkey_h key = nullptr;
  };

  static constexpr Header probe{.kind = PacketKind::probe};

  AmHeader prefix_for(const Header& header) const {
    AmHeader prefix{};
    std::memcpy(prefix.data(), &peer_id_, sizeof peer_id_);
    header.write_to(prefix.data() + sizeof peer_id_);
    return prefix;
  }

  bool send_packet(const Header& header, const Buffer& payload) {
    if (failure_) return true;
    if (sends_ == most_ucx_sends) return false;
    const AmHeader prefix = prefix_for(header);
    const std::size_t prefix_size = sizeof peer_id_ + header.length();
    const bool may_go_at_once = sends_ == 0 && payload.is_contiguous() && payload.size() <= 64;
    if (may_go_at_once && send_at_once(view(prefix.data(), prefix_size), view(payload.data(), payload.size()))) {
      return true;
    }
    const DivertedUcxLog diverted;
    auto* const request = new Request{transport_, id_, {}, prefix, Bytes(payload.size())};
    payload.pack(0, request->payload);
    const ucp_request_param_t parameters = parameters_for(*request, UCP_AM_SEND_FLAG_EAGER);
    ++sends_;
    track(request, UCX(ucp_am_send_nbx)(endpoint_, packet_handler, request->prefix.data(), prefix_size,
                                        request->payload.data(), payload.size(), &parameters));
    return true;
  }

  /// Only UCX's short protocol can do this, and UCX may prefer another for all messages but the empty one.
  bool send_at_once(ByteView prefix, ByteView payload) {
    static constexpr ucp_request_param_t now_or_never{.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    const DivertedUcxLog diverted;
    return UCX(ucp_am_send_nbx)(endpoint_, packet_handler, prefix.data(), prefix.size(), payload.data(), payload.size(),
                                &now_or_never) == nullptr;
  }

  /// The peer drops the empty message.
  bool is_wired_up() { return send_at_once({}, {}); }

  static ucp_request_param_t parameters_for(Request& request, std::uint32_t flags) {
    ucp_request_param_t parameters{};
    parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = flags;
    parameters.user_data = &request;
    parameters.cb.send = [](void* handle, ucs_status_t status, void* own) {
      UCX(ucp_request_free)(handle);
      finish(static_cast<Request*>(own), status);
    };
    return parameters;
  }

  void track(Request* request, ucs_status_ptr_t outcome) {
    if (UCS_PTR_IS_PTR(outcome)) return transport_.has_work_();
    finish(request, UCS_PTR_STATUS(outcome));
  }

  static void finish(Request* finished, ucs_status_t status) {
    const std::unique_ptr<Request> request(finished);
    if (request->key != nullptr) UCX(ucp_rkey_destroy)(request->key);
    UcxEndpoint* const endpoint = request->transport.find(request->endpoint);
    if (endpoint == nullptr) return;
    if (request->get && status == UCS_OK) endpoint->complete_gets_.push_back(*request->get);
    const bool was_full = !request->get && endpoint->sends_ == most_ucx_sends;
    --(request->get ? endpoint->gets_ : endpoint->sends_);
    if (was_full || request->get || status != UCS_OK) endpoint->note(status);
  }

  void note(ucs_status_t status) {
    if (status != UCS_OK && !failure_) failure_ = status;
    transport_.note_news(id_);
  }

  // A forced close needs nothing from the peer. Sends are from copies, so only a get holds a buffer that is not ours.
  void close() override {
    const DivertedUcxLog diverted;
    if (endpoint_ != nullptr) {
      const ucp_request_param_t force{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
      const ucs_status_ptr_t closing = UCX(ucp_ep_close_nbx)(endpoint_, &force);
      const bool is_pending = UCS_PTR_IS_PTR(closing);
      transport_.await(
          [&] { return gets_ == 0 && (!is_pending || UCX(ucp_request_check_status)(closing) != UCS_INPROGRESS); });
      if (is_pending) UCX(ucp_request_free)(closing);
    } else {
      transport_.addresses_.stop_expecting();
    }
    while (!exposed_.empty()) release(exposed_.begin()->first);
    transport_.endpoints_.erase(id_);
    delete this;
  }

  ucp_context* context() const { return transport_.context_.get(); }
  ucp_worker* worker() const { return transport_.worker_.get(); }

  Listener& listener_;
  UcxTransport& transport_;
  const EndpointId id_;
  EndpointId peer_id_ = 0;
  ucp_ep* endpoint_ = nullptr;
  std::optional<ucs_status_t> failure_;
  rte::ucx_workarounds::ProbeOrder probe_order_;
  int sends_ = 0;
  int gets_ = 0;
  std::vector<std::uint32_t> complete_gets_;
  std::unordered_map<std::uint32_t, ucp_mem_h> exposed_;
};

UcxTransport::UcxTransport(std::function<void()> has_work, std::function<bool()> poll_links)
    : has_work_(std::move(has_work)), addresses_(std::move(poll_links)) {
  const ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                     UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                       .id = packet_handler,
                                       .flags = UCP_AM_FLAG_WHOLE_MSG,
                                       .cb = arrived,
                                       .arg = this};
  check_ucx(UCX(ucp_worker_set_am_recv_handler)(worker_.get(), &handler), "take active messages");
  check_ucx(UCX(ucp_worker_get_efd)(worker_.get(), &event_descriptor_), "signal events");
  rte::trace("UCX moves long messages {}", uses_rma_ ? "with RMA" : "in fragments");
}

UcxTransport::~UcxTransport() {
  const DivertedUcxLog diverted;
  worker_.reset();
  context_.reset();
}

FastEndpointPtr UcxTransport::open(Endpoint::Listener& listener) {
  rte::ucx_workarounds::require_descriptors(rte::ucx_workarounds::descriptors_for_an_endpoint);
  ++last_id_;
  addresses_.expect();
  return FastEndpointPtr(endpoints_[last_id_] = new UcxEndpoint(*this, listener, last_id_));
}

UcxEndpoint* UcxTransport::find(EndpointId id) const {
  const auto open = endpoints_.find(id);
  return open == endpoints_.end() ? nullptr : open->second;
}

void UcxTransport::note_news(EndpointId id) {
  with_news_.insert(id);
  has_work_();
}

ucs_status_t UcxTransport::arrived(void* argument, const void* prefix, std::size_t prefix_size, void* payload,
                                   std::size_t size, const ucp_am_recv_param_t*) {
  UcxTransport& transport = *static_cast<UcxTransport*>(argument);
  const ByteView head = view(prefix, prefix_size), body = view(payload, size);
  if (transport.is_awaiting_) {
    transport.set_aside_.emplace_back(Bytes(head.begin(), head.end()), Bytes(body.begin(), body.end()));
  } else {
    transport.deliver(head, body);
  }
  return UCS_OK;
}

void UcxTransport::deliver(ByteView prefix, ByteView payload) {
  Header header;
  if (prefix.size() < sizeof(EndpointId) || !header.read_from(prefix.subspan(sizeof(EndpointId)))) return;
  if (UcxEndpoint* endpoint = find(first_number(prefix))) endpoint->receive(header, payload);
}

void UcxTransport::await(const std::function<bool()>& condition) {
  // The deadline only keeps a fault in UCX from becoming a hang.
  const Deadline deadline = deadline_after(Seconds(1));
  is_awaiting_ = true;
  while (!condition() && Clock::now() < deadline) UCX(ucp_worker_progress)(worker_.get());
  is_awaiting_ = false;
  has_work_();
}

bool UcxTransport::poll() {
  bool worked = addresses_.poll();
  worked |= !set_aside_.empty();
  for (const auto& [prefix, payload] : std::exchange(set_aside_, {})) deliver(prefix, payload);
  {
    const DivertedUcxLog diverted;
    worked |= UCX(ucp_worker_progress)(worker_.get()) != 0;
  }
  std::erase_if(probing_, [this](EndpointId id) { return find(id) == nullptr || find(id)->try_probe(); });
  for (; !with_news_.empty(); worked = true) {
    if (UcxEndpoint* endpoint = find(with_news_.extract(with_news_.begin()).value())) endpoint->tell_news();
  }
  return worked;
}

bool UcxTransport::arm() {
  return set_aside_.empty() && probing_.empty() && with_news_.empty() && UCX(ucp_worker_arm)(worker_.get()) == UCS_OK;
}

}  // namespace

std::unique_ptr<Transport> start_ucx_transport(std::function<void()> has_work, std::function<bool()> poll_links) {
  rte::ucx_workarounds::require_descriptors(rte::ucx_workarounds::descriptors_for_a_worker);
  const DivertedUcxLog diverted;
  return std::make_unique<UcxTransport>(std::move(has_work), std::move(poll_links));
}

}  // namespace libdpm::comm
