#include "comm/transport/shm_transport.hpp"

#include <fcntl.h>

#include <optional>
#include <unordered_set>

#include "comm/transport/shm_cross_memory.hpp"
#include "comm/transport/shm_doorbell.hpp"
#include "rte/base/error.hpp"

namespace libdpm::comm {
namespace {

/// It comes with two descriptors: the ring to write to, and the doorbell.
struct ShmAddress {
  std::uint64_t slot = 0;
  shm::CrossMemory::Key key;
};

/// So that one busy peer starves no other.
constexpr int records_per_poll = 32;
/// More packets than this in one direction are a stream, and no longer a turn in an exchange.
constexpr std::uint64_t longest_turn = 2;

}  // namespace

class ShmTransport::ShmEndpoint final : public FastEndpoint {
 public:
  ShmEndpoint(ShmTransport& transport, Listener& listener, std::uint32_t own_slot)
      : FastEndpoint({.largest_payload = shm::RingCursor::longest_record - sizeof(Header), .fragment_size = 16 << 10}),
        slot(own_slot),
        transport_(transport),
        listener_(listener),
        segment_(shm::create_segment(sizeof(shm::RingMemory))),
        inbound_(shm::map_as<shm::RingMemory>(segment_)),
        reader_(*inbound_),
        cross_memory_(inbound_->copy_request) {}

  Address take_address() override {
    const ShmAddress own{slot, cross_memory_.key()};
    const ByteView bytes = std::as_bytes(std::span(&own, 1));
    Address address{Bytes(bytes.begin(), bytes.end())};
    address.descriptors.push_back(std::move(segment_));
    if (!address.descriptors.emplace_back(fcntl(transport_.doorbell_segment_.get(), F_DUPFD_CLOEXEC, 0))) {
      fail_system(Failure::other, "pass shared memory on");
    }
    return address;
  }

  void connect(Address peers) override {
    if (peers.descriptors.size() != 2) fail(Failure::other, "its memory did not arrive: {}", system_message(EMFILE));
    if (peers.bytes.size() == sizeof peer_) std::memcpy(&peer_, peers.bytes.data(), sizeof peer_);
    if (peer_.key.process <= 0 || peer_.slot >= shm::Doorbell::slots) fail(Failure::other, "its address is malformed");
    outbound_ = shm::map_as<shm::RingMemory>(peers.descriptors[0]);
    doorbell_ = shm::map_as<shm::Doorbell>(peers.descriptors[1]);
    writer_.emplace(*outbound_);
    cross_memory_.connect(peer_.key, outbound_->copy_request);
  }

  bool send(const Header& header, const Buffer& payload) override {
    const bool is_written = writer_->write(header.length() + payload.size(), [&](std::byte* record) {
      header.write_to(record);
      payload.pack(0, {record + header.length(), payload.size()});
    });
    if (!is_written) return false;
    ring_doorbell();
    if (++sent_since_receipt_ > longest_turn) writer_->prefetch(header.length() + payload.size());
    return true;
  }

  RemoteKey expose(std::uint32_t id, const Buffer& buffer) override {
    if (buffer.size() >= shm::CrossMemory::shortest_shared) exposed_.insert(id);
    const std::byte* const start = buffer.data();
    const ByteView key = std::as_bytes(std::span(&start, 1));
    return {key.begin(), key.end()};
  }

  void release(std::uint32_t id) override { exposed_.erase(id); }

  Get get(std::uint32_t id, ByteView key, const Buffer& into) override {
    std::byte* from = nullptr;
    if (key.size() != sizeof from) return Get::impossible;
    std::memcpy(&from, key.data(), sizeof from);
    const std::span room(into.data(), into.size());
    // A peer that has a payload of ours to read is busy enough.
    if (!exposed_.empty() || !cross_memory_.is_worth_sharing(room.size())) return cross_memory_.read(from, room);
    pending_get_ = id;
    cross_memory_.post_half(from, room);
    ring_doorbell();
    return cross_memory_.read_with_sender(from, room);
  }

  void drain() override { receive(shm::RingMemory::capacity / shm::line); }

  bool has_work() const {
    return reader_.has_record() || has_room() || has_copy_request() || cross_memory_.has_answer();
  }

  void work() {
    if (cross_memory_.has_answer()) [[unlikely]]
      return finish_get();
    receive(records_per_poll);
    if (has_copy_request() && cross_memory_.serve_request()) ring_doorbell();
    if (!has_room()) return;
    writer_->stop_waiting();
    listener_.has_room();
  }

  const std::uint32_t slot;
  bool is_active = false;
  int idle_polls = 0;

 private:
  void close() override {
    if (!cross_memory_.stop_sender()) static_cast<void>(inbound_.release());
    std::erase(transport_.active_, this);
    transport_.endpoints_[slot] = nullptr;
    transport_.free_slots_.push_back(slot);
    delete this;
  }

  bool has_room() const { return writer_ && writer_->has_awaited_room(); }
  bool has_copy_request() const { return !exposed_.empty() && cross_memory_.has_request(); }

  void ring_doorbell() {
    if (doorbell_->ring(peer_.slot)) [[unlikely]]
      listener_.wake_peer();
  }

  void receive(std::size_t most) {
    for (; most > 0 && reader_.has_record(); --most) {
      sent_since_receipt_ = 0;
      const ByteView record = reader_.peek();
      Header header;
      // The listener gives up a peer whose packet is of no known kind.
      if (!header.read_from(record)) header = {.kind = PacketKind{0xff}};
      listener_.receive(*this, header, record.subspan(std::min(header.length(), record.size())));
      if (reader_.consume(record) && doorbell_) ring_doorbell();
    }
  }

  /// The endpoint may be gone afterwards.
  [[gnu::noinline]] void finish_get() {
    if (cross_memory_.take_answer() == Get::complete) return listener_.got(pending_get_);
    listener_.closed(*this, "cross-memory attach has stopped working");
  }

  ShmTransport& transport_;
  Listener& listener_;
  /// Until the peer has been given it.
  rte::Descriptor segment_;
  shm::Mapped<shm::RingMemory> inbound_;
  shm::RingReader reader_;
  shm::CrossMemory cross_memory_;
  std::uint32_t pending_get_ = 0;

  ShmAddress peer_;
  shm::Mapped<shm::RingMemory> outbound_;
  shm::Mapped<shm::Doorbell> doorbell_;
  std::optional<shm::RingWriter> writer_;
  std::uint64_t sent_since_receipt_ = 0;
  /// The sends that the peer may ask for help with.
  std::unordered_set<std::uint32_t> exposed_;
};

ShmTransport::ShmTransport()
    : doorbell_segment_(shm::create_segment(sizeof(shm::Doorbell))),
      doorbell_(shm::map_as<shm::Doorbell>(doorbell_segment_)) {}

FastEndpointPtr ShmTransport::open(Endpoint::Listener& listener) {
  if (free_slots_.empty()) {
    if (endpoints_.size() == shm::Doorbell::slots) fail(Failure::other, "it serves {} peers", endpoints_.size());
    free_slots_.push_back(endpoints_.size());
    endpoints_.push_back(nullptr);
  }
  auto* const endpoint = new ShmEndpoint(*this, listener, free_slots_.back());
  free_slots_.pop_back();
  endpoints_[endpoint->slot] = endpoint;
  doorbell_->clear(endpoint->slot);
  return FastEndpointPtr(endpoint);
}

bool ShmTransport::poll() {
  if (doorbell_->has_rung()) [[unlikely]]
    answer_doorbell();
  // Looking at a quiet ring costs 2 ns, and its sender's next ring 100. With many, the looking soon costs more.
  const int patience = active_.size() > 16 ? 8 : 2048;
  bool worked = false;
  for (std::size_t index = 0; index < active_.size(); ++index) {
    ShmEndpoint& endpoint = *active_[index];
    if (endpoint.has_work()) {
      endpoint.idle_polls = 0;
      endpoint.work();
      worked = true;
    } else if (++endpoint.idle_polls > patience) [[unlikely]] {
      deactivate(index);
    }
  }
  return worked;
}

bool ShmTransport::arm() {
  while (!active_.empty()) {
    if (!deactivate(active_.size() - 1)) return false;
  }
  doorbell_->set_armed(true);
  return !doorbell_->has_rung();
}

void ShmTransport::disarm() { doorbell_->set_armed(false); }

[[gnu::noinline]] void ShmTransport::answer_doorbell() {
  doorbell_->answer([this](std::size_t slot) {
    if (slot < endpoints_.size() && endpoints_[slot] != nullptr) return activate(*endpoints_[slot]);
    doorbell_->clear(slot);
  });
}

void ShmTransport::activate(ShmEndpoint& endpoint) {
  if (endpoint.is_active) return;
  active_.push_back(&endpoint);
  endpoint.is_active = true;
  endpoint.idle_polls = 0;
}

[[gnu::noinline]] bool ShmTransport::deactivate(std::size_t index) {
  ShmEndpoint& endpoint = *active_[index];
  doorbell_->clear(endpoint.slot);
  if (endpoint.has_work()) return false;
  endpoint.is_active = false;
  active_[index] = active_.back();
  active_.pop_back();
  return true;
}

}  // namespace libdpm::comm
