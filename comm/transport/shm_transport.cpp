#include "comm/transport/shm_transport.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <optional>

#include "rte/base/error.hpp"
#include "rte/base/log.hpp"
#include "rte/base/secret.hpp"

namespace libdpm::comm {
namespace {

/// It comes with two descriptors: the ring to write to, and the doorbell.
struct ShmAddress {
  std::uint32_t slot = 0;
  std::int32_t process = 0;
  /// A value in that process's memory, and where. It is there for as long as the endpoint is open.
  std::uint64_t cookie = 0;
  std::uint64_t cookie_place = 0;
};

/// So that one busy peer starves no other.
constexpr int records_per_poll = 32;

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
        reader_(*inbound_) {}

  Address take_address() override {
    const ShmAddress own{slot, getpid(), cookie_, reinterpret_cast<std::uintptr_t>(&cookie_)};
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
    if (peer_.process == 0 || peer_.slot >= shm::Doorbell::slots) fail(Failure::other, "its address is malformed");
    outbound_ = shm::map_as<shm::RingMemory>(peers.descriptors[0]);
    doorbell_ = shm::map_as<shm::Doorbell>(peers.descriptors[1]);
    writer_.emplace(*outbound_);
    may_attach_ = true;
  }

  bool send(const Header& header, const Buffer& payload) override {
    const bool is_written = writer_->write(header.length() + payload.size(), [&](std::byte* record) {
      header.write_to(record);
      payload.pack(0, {record + header.length(), payload.size()});
    });
    if (is_written) ring_doorbell();
    return is_written;
  }

  RemoteKey expose(std::uint32_t, const Buffer& buffer) override {
    const std::byte* const start = buffer.data();
    const ByteView key = std::as_bytes(std::span(&start, 1));
    return {key.begin(), key.end()};
  }

  void release(std::uint32_t) override {}

  Get get(std::uint32_t, ByteView key, const Buffer& into) override {
    std::byte* start = nullptr;
    if (key.size() != sizeof start) return Get::impossible;
    std::memcpy(&start, key.data(), sizeof start);
    constexpr std::size_t most_per_call = 1 << 30;
    for (std::size_t done = 0; may_attach_ && done < into.size(); done += most_per_call) {
      may_attach_ = copy_from_peer(start + done, {into.data() + done, std::min(most_per_call, into.size() - done)});
    }
    return may_attach_ ? Get::complete : Get::impossible;
  }

  void drain() override { receive(shm::RingMemory::capacity / shm::line); }

  bool has_work() const { return reader_.has_record() || (writer_ && writer_->has_awaited_room()); }

  void work() {
    receive(records_per_poll);
    if (!writer_ || !writer_->has_awaited_room()) return;
    writer_->stop_waiting();
    listener_.has_room();
  }

  const std::uint32_t slot;
  bool is_active = false;
  int idle_polls = 0;

 private:
  void close() override {
    cookie_ = 0;
    std::erase(transport_.active_, this);
    transport_.endpoints_[slot] = nullptr;
    transport_.free_slots_.push_back(slot);
    delete this;
  }

  void ring_doorbell() {
    if (doorbell_->ring(peer_.slot)) [[unlikely]]
      listener_.wake_peer();
  }

  void receive(std::size_t most) {
    for (; most > 0 && reader_.has_record(); --most) {
      const ByteView record = reader_.peek();
      Header header;
      // The listener gives up a peer whose packet is of no known kind.
      if (!header.read_from(record)) header = {.kind = PacketKind{0xff}};
      listener_.receive(*this, header, record.subspan(std::min(header.length(), record.size())));
      if (reader_.consume(record) && doorbell_) ring_doorbell();
    }
  }

  /// The cookie is read last. It shows that the bytes came from the peer and not from a later owner of its process id,
  /// and that the peer had not given this process up and taken its buffer back.
  bool copy_from_peer(std::byte* start, std::span<std::byte> into) const {
    std::uint64_t cookie = 0;
    const iovec here[] = {{into.data(), into.size()}, {&cookie, sizeof cookie}};
    const iovec there[] = {{start, into.size()}, {reinterpret_cast<void*>(peer_.cookie_place), sizeof cookie}};
    const ssize_t copied = process_vm_readv(peer_.process, here, 2, there, 2, 0);
    if (copied < 0) rte::trace("cross-memory attach is not possible: {}", system_message(errno));
    return cookie == peer_.cookie;
  }

  ShmTransport& transport_;
  Listener& listener_;
  /// Until the peer has been given it.
  rte::Descriptor segment_;
  shm::Mapped<shm::RingMemory> inbound_;
  shm::RingReader reader_;
  volatile std::uint64_t cookie_ = rte::random_number() | 1;

  ShmAddress peer_;
  shm::Mapped<shm::RingMemory> outbound_;
  shm::Mapped<shm::Doorbell> doorbell_;
  std::optional<shm::RingWriter> writer_;
  bool may_attach_ = false;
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
