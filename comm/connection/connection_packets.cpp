// A connection at work: packets in order, credit, answers and the rendezvous.
//
// A short message travels whole. A long one is announced, and once the receiver has a place for it, it either gets the
// payload through the transport or asks for it in fragments. Either way its `ack` completes the send.

#include <algorithm>

#include "comm/connection/connection.hpp"

namespace libdpm::comm {
namespace {

/// A packet that owns its payload and itself.
class Notice final : public TransferDescriptor {
 public:
  Notice(const Header& addressed, ByteView payload) : content_(payload.begin(), payload.end()) {
    header = addressed;
    buffer = Buffer(content_.data(), content_.size());
  }
  void transferred(const Error*) override { delete this; }

 private:
  Bytes content_;
};

bool is_ordered(PacketKind kind) { return kind <= PacketKind::leaving; }

Header about(std::uint32_t sequence, PacketKind kind) {
  return {.tag = static_cast<std::int32_t>(sequence), .kind = kind};
}

template <class Value>
ByteView bytes_of_value(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

/// Bytes that are missing count as zeros.
template <class Value>
Value value_in(ByteView bytes) {
  Value value{};
  Buffer(&value, sizeof value).unpack(0, bytes.first(std::min(bytes.size(), sizeof value)));
  return value;
}

}  // namespace

bool Connection::may_send_now(PacketKind kind) const {
  if (out_ == nullptr || !urgent_.empty()) return false;
  return !is_ordered(kind) || (ordered_.empty() && flow_.may_send());
}

bool Connection::put(Header header, const Buffer& payload) {
  header.size = payload.size();
  header.sequence = sent_;
  if (header.flags & Header::has_route && header.route == route_out_) header.flags &= ~Header::has_route;
  Endpoint& endpoint = payload.size() <= out_->traits.largest_payload ? *out_ : *link_;
  if (!endpoint.send(header, payload)) return false;
  ++sent_;
  if (header.flags & Header::has_route) route_out_ = header.route;
  if (is_message(header.kind)) flow_.spend(payload.size());
  if (endpoint.traits.may_lose_packets) [[unlikely]]
    retain(header, payload);
  if (upgrade_.messages_left > 0 && is_message(header.kind)) [[unlikely]]
    count_towards_upgrade(false);
  return true;
}

bool Connection::send_at_once(const Route& route, TrafficClass traffic_class, int tag, const Buffer& payload) {
  return may_send_now(PacketKind::message) && flow_.may_send_payload() && payload.size() <= terms_.eager_limit &&
         put({.tag = tag, .flags = Header::has_route, .traffic_class = traffic_class, .route = route}, payload);
}

bool Connection::send(TransferDescriptor& transfer) {
  transfer.is_rendezvous = transfer.was_withdrawn = false;
  if (transfer.header.kind == PacketKind::leaving) [[unlikely]]
    flow_.ignore_limits();
  const Sent sent = may_send_now(transfer.header.kind) ? transmit(transfer) : Sent::refused;
  if (sent == Sent::refused) enqueue(transfer);
  return sent == Sent::complete;
}

[[gnu::noinline]] void Connection::notify(Header header, ByteView payload) {
  if (state_ == State::ended) return;
  if (may_send_now(header.kind) && put(header, {payload.data(), payload.size()})) return;
  enqueue(*new Notice(header, payload));
}

void Connection::answer(std::uint32_t sequence, PacketKind kind) { notify(about(sequence, kind)); }

[[gnu::noinline]] void Connection::enqueue(TransferDescriptor& transfer) {
  (is_ordered(transfer.header.kind) ? ordered_ : urgent_).push_back(transfer);
  if (transfer.header.kind == PacketKind::leaving) send_queued();
  reconsider();
}

Connection::Sent Connection::transmit(TransferDescriptor& transfer) {
  const PacketKind kind = transfer.header.kind;
  const std::size_t size = transfer.buffer.size();
  if (is_message(kind) && (size > terms_.eager_limit || (size > 0 && !flow_.may_send_payload()))) {
    return transmit_announcement(transfer);
  }
  transfer.header.sequence = sent_;
  if (!put(transfer.header, transfer.buffer)) return Sent::refused;
  const bool needs_answer =
      kind == PacketKind::synchronous_message || kind == PacketKind::flush || kind == PacketKind::leaving;
  if (!needs_answer) return Sent::complete;
  unanswered_.emplace(transfer.header.sequence, &transfer);
  return Sent::awaiting_answer;
}

[[gnu::noinline]] Connection::Sent Connection::transmit_announcement(TransferDescriptor& transfer) {
  const std::uint64_t size = transfer.buffer.size();
  const bool is_long = size > terms_.eager_limit;
  if (is_long && upgrade_.messages_left > 0) count_towards_upgrade(true);
  const std::uint32_t sequence = transfer.header.sequence = sent_;
  const bool is_exposed = is_long && fast_ && transfer.buffer.is_contiguous();
  RemoteKey announcement = is_exposed ? fast_->expose(sequence, transfer.buffer) : RemoteKey();
  announcement.insert(announcement.begin(), bytes_of_value(size).begin(), bytes_of_value(size).end());

  Header header = transfer.header;
  header.flags |= Header::rendezvous;
  if (!is_long && header.kind != PacketKind::synchronous_message) header.flags |= Header::deferred;
  if (!put(header, {announcement.data(), announcement.size()})) {
    if (is_exposed) fast_->release(sequence);
    return Sent::refused;
  }
  transfer.is_rendezvous = true;
  unanswered_.emplace(sequence, &transfer);
  return Sent::awaiting_answer;
}

// A transfer's completion may send more, so each step looks at the queues afresh.
void Connection::send_queued() {
  while (out_ != nullptr) {
    const bool has_ordered = !ordered_.empty() && (flow_.may_send() || !is_message(ordered_.front().header.kind));
    if (urgent_.empty() && !has_ordered) break;
    TransferDescriptor& transfer = (urgent_.empty() ? ordered_ : urgent_).front();
    const Sent sent = transmit(transfer);
    if (sent == Sent::refused) return;
    transfer.unlink();
    if (sent == Sent::complete) transfer.transferred(nullptr);
  }
  while (out_ != nullptr && !streaming_.empty() && send_fragments(streaming_.front())) streaming_.pop_front();
}

bool Connection::send_fragments(TransferDescriptor& transfer) {
  while (transfer.moved_ < transfer.wanted_) {
    const std::size_t size = std::min(out_->traits.fragment_size, transfer.wanted_ - transfer.moved_);
    const Buffer fragment = transfer.buffer.slice(transfer.moved_, size);
    if (!put(about(transfer.header.sequence, PacketKind::fragment), fragment)) return false;
    transfer.moved_ += size;
  }
  return true;
}

void Connection::withdraw(TransferDescriptor& transfer) {
  const auto sent = unanswered_.find(transfer.header.sequence);
  if (sent == unanswered_.end() || sent->second != &transfer) {
    transfer.unlink();
    transfer.was_withdrawn = true;
    transfer.transferred(nullptr);
    return send_queued();
  }
  Header header = about(transfer.header.sequence, PacketKind::withdrawal);
  header.flags = Header::has_route;
  header.route = transfer.header.route;
  notify(header);
}

bool Connection::has_rendezvous_sends() const {
  return std::ranges::any_of(unanswered_, [](const auto& entry) { return entry.second->is_rendezvous; });
}

void Connection::send_credit() {
  Credit credit = flow_.granted();
  credit.received = received_;
  unreceipted_ = 0;
  notify({.kind = PacketKind::credit}, bytes_of_value(credit));
}

void Connection::receive(Endpoint& from, const Header& header, ByteView payload) {
  if (header.sequence != received_ || header.kind >= PacketKind::link_frame) [[unlikely]]
    return receive_out_of_turn(from, header, payload);
  const bool needs_receipt = from.traits.may_lose_packets;
  take(header, payload);
  if (needs_receipt) [[unlikely]]
    count_for_receipt(payload.size());
  while (!early_.empty()) [[unlikely]] {
      const auto next = early_.extract(received_);
      if (!next) break;
      take(next.mapped().header, next.mapped().payload);
    }
}

[[gnu::noinline]] void Connection::receive_out_of_turn(Endpoint& from, const Header& header, ByteView payload) {
  if (header.kind == PacketKind::link_frame) return take_frame(from, payload);
  if (header.kind == PacketKind::wake_up) return;
  if (header.kind == PacketKind::probe) return take_probe();
  if (header.kind > PacketKind::probe) return lose("it sent a packet of an unknown kind");
  // After a transport has failed, the peer sends again all that it does not know to have arrived.
  if (static_cast<std::int32_t>(header.sequence - received_) < 0) return;
  early_.try_emplace(header.sequence, StoredPacket{header, Bytes(payload.begin(), payload.end())});
  if (link_) link_->expect_packet();
}

void Connection::take(const Header& header, ByteView payload) {
  ++received_;
  if (header.flags & Header::has_route) route_in_ = header.route;
  if (!is_message(header.kind)) [[unlikely]]
    return take_control(header, payload);
  owner_.deliver(header, payload);
  flow_.arrived(payload.size());
}

[[gnu::noinline]] void Connection::take_control(const Header& header, ByteView payload) {
  switch (header.kind) {
    case PacketKind::leaving:
      owner_.deliver(header, payload);
      [[fallthrough]];
    case PacketKind::flush:
      return answer(header.sequence);
    case PacketKind::ack:
    case PacketKind::withdrawn:
      return take_answer(header);
    case PacketKind::clear_to_send: {
      const auto sent = unanswered_.find(header.tag);
      if (sent == unanswered_.end() || sent->second->is_linked()) return lose("it asked for a payload out of turn");
      TransferDescriptor& transfer = *sent->second;
      transfer.wanted_ = std::min(value_in<std::uint64_t>(payload), transfer.buffer.size());
      transfer.moved_ = 0;
      streaming_.push_back(transfer);
      return send_queued();
    }
    case PacketKind::fragment:
      return take_fragment(header, payload);
    case PacketKind::credit: {
      const auto credit = value_in<Credit>(payload);
      flow_.take(credit);
      forget_retained(credit.received);
      return send_queued();
    }
    default:
      return owner_.deliver(header, payload);
  }
}

void Connection::take_answer(const Header& header) {
  const auto answered = unanswered_.extract(header.tag);
  if (!answered) return;
  TransferDescriptor& transfer = *answered.mapped();
  if (transfer.is_rendezvous && fast_) fast_->release(header.tag);
  transfer.unlink();
  transfer.was_withdrawn = header.kind == PacketKind::withdrawn;
  transfer.transferred(nullptr);
}

std::size_t Connection::message_size(const Header& header, ByteView payload) {
  return header.flags & Header::rendezvous ? value_in<std::uint64_t>(payload) : payload.size();
}

bool Connection::fetch(std::uint32_t sequence, ByteView announcement, TransferDescriptor& transfer) {
  transfer.wanted_ = std::min(value_in<std::uint64_t>(announcement), transfer.buffer.size());
  transfer.moved_ = 0;
  const ByteView key = announcement.subspan(std::min(announcement.size(), sizeof(std::uint64_t)));
  auto get = transfer.wanted_ == 0 ? FastEndpoint::Get::complete : FastEndpoint::Get::impossible;
  if (transfer.wanted_ > 0 && !key.empty() && fast_ && transfer.buffer.is_contiguous()) {
    get = fast_->get(sequence, key, {transfer.buffer.data(), transfer.wanted_});
  }
  if (get == FastEndpoint::Get::complete) {
    answer(sequence);
    return true;
  }
  fetching_.emplace(sequence, &transfer);
  transfer.has_pending_get_ = true;
  if (get == FastEndpoint::Get::impossible) ask_for_fragments(sequence, transfer);
  return false;
}

void Connection::ask_for_fragments(std::uint32_t sequence, TransferDescriptor& transfer) {
  transfer.has_pending_get_ = false;
  notify(about(sequence, PacketKind::clear_to_send), bytes_of_value<std::uint64_t>(transfer.wanted_));
}

void Connection::got(std::uint32_t id) {
  TransferDescriptor& transfer = *fetching_.extract(id).mapped();
  answer(id);
  transfer.transferred(nullptr);
}

std::byte* Connection::destination_of(const Header& header) {
  if (header.kind != PacketKind::fragment || header.sequence != received_) return nullptr;
  const auto fetch = fetching_.find(header.tag);
  if (fetch == fetching_.end()) return nullptr;
  const TransferDescriptor& transfer = *fetch->second;
  const bool fits = transfer.buffer.is_contiguous() && header.size <= transfer.wanted_ - transfer.moved_;
  return fits ? transfer.buffer.data() + transfer.moved_ : nullptr;
}

void Connection::take_fragment(const Header& header, ByteView payload) {
  const auto fetch = fetching_.find(header.tag);
  if (fetch == fetching_.end() || payload.size() > fetch->second->wanted_ - fetch->second->moved_) {
    return lose("it sent a fragment that was not asked for");
  }
  TransferDescriptor& transfer = *fetch->second;
  const bool is_in_place =
      transfer.buffer.is_contiguous() && payload.data() == transfer.buffer.data() + transfer.moved_;
  if (!is_in_place) transfer.buffer.unpack(transfer.moved_, payload);
  transfer.moved_ += payload.size();
  if (transfer.moved_ == transfer.wanted_) got(header.tag);
}

}  // namespace libdpm::comm
