#include "comm/transport/ofi_endpoint.hpp"

#include <algorithm>
#include <utility>

#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

/// Buffers that one peer may have on their way, and that all may have. A peer with none may always send.
constexpr int most_sends = 32;
constexpr std::size_t most_buffers = 1024;
/// Below this, registering a buffer costs more than copying it.
constexpr std::size_t least_exposed = 256 << 10;
/// Each piece of a read shows that the peer still answers.
constexpr std::size_t largest_piece = 16 << 20;
/// A peer without events looks at its queue about as seldom as it has been idle.
constexpr auto longest_delay = std::chrono::milliseconds(1);

/// A message is this, a packet's header, and a piece of its payload.
struct Prefix {
  OfiEndpoint::Id addressee;
  std::uint64_t offset;
};

constexpr std::size_t piece_size = OfiDomain::buffer_size - sizeof(Prefix) - sizeof(Header);

struct OfiAddress {
  OfiEndpoint::Id id = 0;
  std::string provider;
  Bytes name;
  bool has_events = false;
  void serialize(auto& archive) { archive(id, provider, name, has_events); }
};

/// Bytes that are missing count as zeros.
template <class Value>
Value first_in(ByteView bytes) {
  Value value{};
  std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof value)), reinterpret_cast<std::byte*>(&value));
  return value;
}

std::string lost_touch(int error) {
  return fmt::format("libfabric lost touch with the peer: {}", OFI(fi_strerror)(error));
}

}  // namespace

OfiEndpoint::OfiEndpoint(Owner& owner, OfiDomain& domain, Listener& listener, Id id)
    : FastEndpoint({.largest_payload = 64 << 10, .fragment_size = piece_size, .may_lose_packets = true}),
      owner_(owner),
      domain_(&domain),
      listener_(&listener),
      id_(id) {}

FastEndpoint::Address OfiEndpoint::take_address() {
  return {rte::encode(
      OfiAddress{id_, std::string(domain_->provider()), domain_->address(), domain_->event_descriptor() >= 0})};
}

void OfiEndpoint::connect(Address peers) {
  if (failure_) fail(Failure::other, "{}", *failure_);
  auto address = rte::decode<OfiAddress>(peers.bytes);
  if (address.provider != domain_->provider()) {
    fail(Failure::other, "one end has the provider {}, and the other {}", domain_->provider(), address.provider);
  }
  if (address.name.size() != domain_->address().size()) fail(Failure::other, "the two have different kinds of address");
  peer_ = domain_->insert_address(address.name);
  peer_id_ = address.id;
  peer_address_ = std::move(address.name);
  peer_has_events_ = address.has_events;
}

bool OfiEndpoint::has_room() const {
  return sends_ == 0 || (sends_ < most_sends && domain_->buffers_in_use() < most_buffers);
}

bool OfiEndpoint::send(const Header& header, const Buffer& payload) {
  if (failure_) return true;
  if (!has_room()) {
    has_refused_ = true;
    return false;
  }
  try {
    Prefix prefix{peer_id_, 0};
    do {
      const std::size_t start_of_piece = sizeof prefix + header.length();
      const std::size_t size = std::min(piece_size, payload.size() - prefix.offset);
      OfiOperation& message = domain_->take_buffer();
      std::memcpy(message.data, &prefix, sizeof prefix);
      header.write_to(message.data + sizeof prefix);
      payload.pack(prefix.offset, {message.data + start_of_piece, size});
      message.kind = OfiOperation::Kind::send;
      message.size = start_of_piece + size;
      ++sends_;
      start(message);
      prefix.offset += size;
    } while (prefix.offset < payload.size() && !failure_);
  } catch (const Error& error) {
    give_up(error.what());
  }
  wake_peer_if_it_dozes();
  return true;
}

void OfiEndpoint::wake_peer_if_it_dozes() {
  if (peer_has_events_) return;
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(last_sent_, now) > longest_delay) listener_->wake_peer();
}

RemoteKey OfiEndpoint::expose(std::uint32_t id, const Buffer& buffer) {
  if (buffer.size() < least_exposed || failure_) return {};
  try {
    OfiPtr<fid_mr> region = domain_->register_for_peers(buffer.data(), buffer.size());
    const Key key{domain_->remote_address_of(buffer.data()), fi_mr_key(region.get())};
    exposed_[id] = std::move(region);
    const ByteView bytes = std::as_bytes(std::span(&key, 1));
    return {bytes.begin(), bytes.end()};
  } catch (const Error&) {
    return {};
  }
}

FastEndpoint::Get OfiEndpoint::get(std::uint32_t id, ByteView key, const Buffer& into) {
  // Until the probe is through, fragments on the link are the surer way.
  if (!has_reached_peer_ || failure_ || key.size() != sizeof(Key)) return Get::impossible;
  OfiPtr<fid_mr> region;
  try {
    region = domain_->register_for_own_use(into.data(), into.size());
  } catch (const Error&) {
    return Get::impossible;
  }
  Read& read = reads_.emplace_back();
  read.kind = OfiOperation::Kind::read;
  read.id = id;
  read.data = into.data();
  read.left = into.size();
  read.source = first_in<Key>(key);
  if (region) read.descriptor = fi_mr_desc(region.get());
  read.region = std::move(region);
  start_next_piece(read);
  return Get::pending;
}

void OfiEndpoint::start_next_piece(Read& read) {
  read.data += read.size;
  read.source.address += read.size;
  read.size = std::min({read.left, largest_piece, domain_->largest_read()});
  read.left -= read.size;
  start(read);
}

void OfiEndpoint::start(OfiOperation& operation) {
  operation.endpoint = this;
  owner_.has_work();
  if (!has_backlog() && post(operation)) return;
  backlog_.push_back(operation);
  owner_.needs_attention(*this);
}

/// False if libfabric has no room now. So it is too while a provider makes its connection, or tries to in vain.
bool OfiEndpoint::post(OfiOperation& operation) {
  fid_ep* const endpoint = domain_->endpoint();
  fi_context2* const context = &operation;
  ssize_t result = 0;
  if (operation.kind == OfiOperation::Kind::send) {
    result = fi_send(endpoint, operation.data, operation.size, operation.descriptor, peer_, context);
  } else {
    const Key& source = static_cast<Read&>(operation).source;
    result = fi_read(endpoint, operation.data, operation.size, operation.descriptor, peer_, source.address, source.key,
                     context);
  }
  if (result != 0 && result != -FI_EAGAIN) completed(operation, -result);
  return result != -FI_EAGAIN;
}

void OfiEndpoint::completed(OfiOperation& operation, int error) {
  silent_reviews_ = 0;
  if (error != 0) give_up(lost_touch(error));
  has_reached_peer_ = true;
  if (operation.kind == OfiOperation::Kind::read && !failure_) {
    Read& read = static_cast<Read&>(operation);
    if (read.left > 0) return start_next_piece(read);
    complete_reads_.push_back(read.id);
  }
  discard(operation);
  if (failure_ || has_refused_ || !complete_reads_.empty()) owner_.needs_attention(*this);
}

void OfiEndpoint::discard(OfiOperation& operation) {
  if (operation.kind == OfiOperation::Kind::send) {
    --sends_;
    domain_->give_back(operation);
  } else {
    reads_.erase(std::ranges::find(reads_, &operation, [](Read& read) -> OfiOperation* { return &read; }));
  }
}

void OfiEndpoint::give_up(std::string reason) {
  if (!failure_) failure_ = std::move(reason);
  while (has_backlog()) discard(pop_front(backlog_));
  owner_.needs_attention(*this);
}

void OfiEndpoint::review(int patience) {
  silent_reviews_ = is_busy() ? silent_reviews_ + 1 : 0;
  if (silent_reviews_ > patience) give_up("libfabric has not reached the peer within DPM_LINK_TIMEOUT");
}

bool OfiEndpoint::attend() {
  while (has_backlog()) {
    OfiOperation& operation = pop_front(backlog_);
    if (post(operation)) continue;
    backlog_.push_front(operation);
    owner_.needs_attention(*this);
    break;
  }
  bool has_news = !complete_reads_.empty();
  // The listener may close this endpoint in any call.
  for (const std::uint32_t id : std::exchange(complete_reads_, {})) {
    if (listener_ != nullptr) listener_->got(id);
  }
  if (listener_ != nullptr && (failure_ || (has_refused_ && has_room()))) {
    has_news = true;
    has_refused_ = false;
    failure_ ? listener_->closed(*this, *failure_) : listener_->has_room();
  }
  if (listener_ == nullptr && domain_ != nullptr && sends_ == 0) {
    if (!peer_address_.empty()) domain_->remove_address(peer_address_);
    domain_ = nullptr;
  }
  return has_news;
}

OfiEndpoint::Id OfiEndpoint::addressee_of(ByteView message) { return first_in<Prefix>(message).addressee; }

void OfiEndpoint::receive(ByteView message) {
  Header header;
  if (listener_ == nullptr || message.size() < sizeof(Prefix) || !header.read_from(message.subspan(sizeof(Prefix)))) {
    return;
  }
  const ByteView piece = message.subspan(sizeof(Prefix) + header.length());
  if (piece.size() == header.size) return listener_->receive(*this, header, piece);

  Reassembly& packet = reassemblies_[header.sequence];
  if (packet.missing == 0)
    packet.payload.resize(packet.missing = std::min<std::size_t>(header.size, traits.largest_payload));
  const std::uint64_t offset = first_in<Prefix>(message).offset;
  if (header.size != packet.payload.size() || offset > header.size || piece.size() > header.size - offset) {
    return give_up("a packet came malformed");
  }
  std::ranges::copy(piece, packet.payload.data() + offset);
  packet.missing -= piece.size();
  if (packet.missing == 0) listener_->receive(*this, header, reassemblies_.extract(header.sequence).mapped().payload);
}

void OfiEndpoint::drain() {
  // A provider may take several polls to bring one message. And a peer that goes on sending must not keep this from
  // ending. A poll may destroy this endpoint.
  Owner& owner = owner_;
  for (int polls = 0, idle = 0; polls < 4096 && idle < 8; ++polls) idle = owner.poll() ? 0 : idle + 1;
}

// Sends are from copies, so only a read holds memory that is not ours.
void OfiEndpoint::close() {
  listener_ = nullptr;
  abandon("it is closed");
  reassemblies_.clear();
  if (has_reads()) owner_.stop_reads(*this);
}

void OfiEndpoint::abandon(const std::string& reason) {
  give_up(reason);
  exposed_.clear();
}

void OfiEndpoint::forget_domain() {
  reads_.clear();
  sends_ = 0;
  domain_ = nullptr;
}

}  // namespace libdpm::comm
