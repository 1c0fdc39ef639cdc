// A connection's move to a faster transport, and back to the link if that gives trouble.
//
// Each end offers its endpoint's address on the link, connects to the other's, and sends a probe. It moves its packets
// there only when the other says that the probe has arrived, so a transport that cannot start costs no message.

#include "comm/connection/connection.hpp"

namespace libdpm::comm {
namespace {

/// Shared memory fails for want of descriptors or memory, which passes. A network's trouble does not.
constexpr int messages_before_next_offer = 1024;

/// How much may arrive before its sender is told, and can drop its copies.
constexpr std::size_t receipt_interval = 256 << 10;
constexpr std::size_t least_share_of_receipt = receipt_interval / 64;

}  // namespace

[[gnu::noinline]] void Connection::count_towards_upgrade(bool is_urgent) {
  if (--upgrade_.messages_left == 0 || (is_urgent && upgrade_.attempt == 0)) offer_transport();
}

bool Connection::offer_transport() {
  upgrade_.messages_left = -1;
  try {
    fast_ = owner_.open_endpoint(terms_.transport, *this);
    FastEndpoint::Address address = fast_->take_address();
    const link::TransportOffer offer{upgrade_.attempt, static_cast<std::uint8_t>(terms_.transport), address.bytes};
    send_frame(*link_, offer, std::move(address.descriptors));
    return true;
  } catch (const Error& error) {
    fall_back(error.what(), true);
    return false;
  }
}

void Connection::take_offer(const link::TransportOffer& offer) {
  FastEndpoint::Address address{offer.address, link_->take_descriptors()};
  if (offer.kind != static_cast<std::uint8_t>(terms_.transport) || upgrade_.is_connected) {
    return fall_back(fmt::format("one end uses {}, and the other does not", to_string(terms_.transport)), true);
  }
  if (!fast_ && !offer_transport()) return;
  try {
    fast_->connect(std::move(address));
  } catch (const Error& error) {
    return fall_back(error.what(), true);
  }
  upgrade_.is_connected = true;
  fast_->send({.kind = PacketKind::probe}, {});
  if (upgrade_.was_probed) take_probe();
}

void Connection::take_probe() {
  upgrade_.was_probed = true;
  if (upgrade_.is_connected) send_frame(link::TransportReady{upgrade_.attempt});
}

void Connection::wake_peer() {
  if (link_) link_->write({.kind = PacketKind::wake_up}, {}, {});
}

void Connection::fall_back(const std::string& reason, bool tells_peer) {
  owner_.trace(fmt::format("packets go by socket, as {} has failed: {}", to_string(terms_.transport), reason));
  const bool was_in_use = upgrade_.is_ready;
  if (out_ != nullptr) out_ = link_.get();
  fast_.reset();
  if (!link_) return;
  if (tells_peer) send_frame(link::TransportFailed{upgrade_.attempt, reason});
  const bool tries_again = terms_.transport == rte::TransportKind::shm;
  upgrade_ = {.attempt = upgrade_.attempt + 1, .messages_left = tries_again ? messages_before_next_offer : -1};

  for (const StoredPacket& packet : std::exchange(retained_, {})) {
    link_->write(packet.header, {packet.payload.data(), packet.payload.size()}, {});
  }
  for (const auto& [sequence, transfer] : fetching_) {
    if (transfer->has_pending_get_) ask_for_fragments(sequence, *transfer);
  }
  if (was_in_use) send_queued();
}

[[gnu::noinline]] void Connection::retain(const Header& header, const Buffer& payload) {
  payload.pack(0, retained_.emplace_back(StoredPacket{header, Bytes(payload.size())}).payload);
}

void Connection::forget_retained(std::uint32_t received) {
  while (!retained_.empty() && static_cast<std::int32_t>(retained_.front().header.sequence - received) < 0) {
    retained_.pop_front();
  }
}

[[gnu::noinline]] void Connection::count_for_receipt(std::size_t size) {
  unreceipted_ += std::max(size, least_share_of_receipt);
  if (unreceipted_ >= receipt_interval) send_credit();
}

}  // namespace libdpm::comm
