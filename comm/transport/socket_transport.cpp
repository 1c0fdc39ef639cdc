#include "comm/transport/socket_transport.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "rte/base/error.hpp"
#include "rte/net/attachment.hpp"
#include "rte/net/framing.hpp"
#include "rte/net/silence.hpp"

namespace libdpm::comm {
namespace {

/// One read takes any message that travels whole. The rest of a longer payload is read straight to where it belongs.
constexpr std::size_t chunk_size = (64 << 10) + sizeof(Header);
/// Joining this much to its header costs less than having the kernel gather the two.
constexpr std::size_t longest_copied = 1024;
/// After a packet. That is some 100 us, in which an answer from the same switch arrives.
constexpr int polls_while_busy = 256;

bool is_temporary(int error_number) { return error_number == EAGAIN || error_number == EINTR; }

}  // namespace

class SocketTransport::SocketLink final : public Link, public std::enable_shared_from_this<SocketLink> {
 public:
  SocketLink(SocketTransport& transport, rte::Descriptor socket)
      : Link({.largest_payload = rte::frame_limit, .fragment_size = 256 << 10}),
        transport_(transport),
        socket_(std::move(socket)),
        silence_(rte::SilenceMeter::of(socket_.get())) {
    if (!watch(EPOLL_CTL_ADD, EPOLLIN)) fail_system(Failure::other, "watch a socket");
  }

  void listen(Listener& listener) override { listener_ = &listener; }
  std::vector<rte::Descriptor> take_descriptors() override { return std::exchange(descriptors_in_, {}); }
  void expect_packet() override { transport_.stay_busy(); }
  bool is_flushed() const override { return outgoing_.empty(); }

  bool send(const Header& header, const Buffer& payload) override {
    transport_.stay_busy();
    if (!outgoing_.empty()) return false;
    write(header, payload, {});
    return true;
  }

  void write(const Header& header, const Buffer& payload, std::vector<rte::Descriptor> descriptors) override {
    const bool was_flushed = outgoing_.empty();
    if (was_flushed && descriptors.empty()) {
      if (payload.size() <= longest_copied) return write_short(header, payload);
      if (payload.is_contiguous()) return write_in_place(header, payload);
    }
    if (!descriptors.empty()) descriptors_out_.push_back(std::move(descriptors));
    const std::size_t start = outgoing_.size();
    outgoing_.resize(start + header.length() + payload.size());
    header.write_to(&outgoing_[start]);
    payload.pack(0, std::span(outgoing_).last(payload.size()));
    if (was_flushed && !flush()) watch(EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
  }

  void drain() override {
    // More than any socket's buffer holds, but an end for a peer that goes on sending.
    constexpr int most_reads = 4096;
    const std::shared_ptr<SocketLink> alive = shared_from_this();
    for (int reads = 0; reads < most_reads && read(); ++reads) continue;
  }

  void handle(std::uint32_t events) {
    if (events & EPOLLOUT && flush()) {
      watch(EPOLL_CTL_MOD, EPOLLIN);
      listener_->has_room();
    }
    if (events & ~EPOLLOUT) read();
  }

  /// Whether it is a TCP link, and still open.
  bool check_silence(Seconds limit) {
    if (!silence_) return false;
    if (silence_->look() < limit) return true;
    return end(fmt::format("its host has been silent for {} s", limit.count()));
  }

 private:
  /// A packet whose payload is still arriving.
  struct Partial {
    Header header;
    std::byte* payload = nullptr;
    std::size_t filled = 0;
    /// Unless the listener had a place for it.
    std::unique_ptr<std::byte[]> memory;
  };

  void close() override {
    listener_ = nullptr;
    // A forked child may hold the socket too, and closing it would then leave it in the set.
    watch(EPOLL_CTL_DEL, 0);
    const rte::Descriptor closing = std::move(socket_);
    transport_.links_[closing.get()].reset();
  }

  bool watch(int change, std::uint32_t events) {
    epoll_event event{events, {.fd = socket_.get()}};
    return epoll_ctl(transport_.poll_set_.get(), change, socket_.get(), &event) == 0;
  }

  /// A broken socket takes everything. Reading it reports that, after all that the peer had sent.
  static std::size_t taken(ssize_t result, std::size_t offered) {
    if (result >= 0) return result;
    return is_temporary(errno) || errno == ENOBUFS || errno == ENOMEM ? 0 : offered;
  }

  void write_short(const Header& header, const Buffer& payload) {
    std::array<std::byte, sizeof(Header) + longest_copied> room;
    const std::span packet = std::span(room).first(header.length() + payload.size());
    header.write_to(packet.data());
    payload.pack(0, packet.last(payload.size()));
    keep_unsent({packet}, ::send(socket_.get(), packet.data(), packet.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
  }

  void write_in_place(const Header& header, const Buffer& payload) {
    iovec parts[] = {{const_cast<Header*>(&header), header.length()}, {payload.data(), payload.size()}};
    const msghdr message{.msg_iov = parts, .msg_iovlen = 2};
    keep_unsent({std::as_bytes(std::span(&header, 1)).first(header.length()), {payload.data(), payload.size()}},
                ::sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL));
  }

  void keep_unsent(std::initializer_list<ByteView> parts, ssize_t result) {
    std::size_t sent = taken(result, SIZE_MAX);
    for (const ByteView part : parts) {
      const ByteView rest = part.subspan(std::min(sent, part.size()));
      outgoing_.insert(outgoing_.end(), rest.begin(), rest.end());
      sent -= part.size() - rest.size();
    }
    if (!outgoing_.empty()) watch(EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
  }

  /// Whether all is written.
  bool flush() {
    while (written_ < outgoing_.size()) {
      const ByteView rest = ByteView(outgoing_).subspan(written_);
      ssize_t result = descriptors_out_.empty() ? -1 : rte::send_with_attachment(socket_.get(), rest, descriptors_out_);
      if (result < 0 && (descriptors_out_.empty() || !is_temporary(errno))) {
        // A user may have only so many descriptors in flight.
        descriptors_out_.clear();
        result = ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      }
      const std::size_t sent = taken(result, rest.size());
      if (sent == 0) return false;
      written_ += sent;
    }
    outgoing_ = Bytes();
    written_ = 0;
    return true;
  }

  /// Whether anything was read.
  bool read() {
    if (listener_ == nullptr) return false;
    if (partial_) {
      const std::size_t size =
          read_into({partial_->payload + partial_->filled, partial_->header.size - partial_->filled});
      if (size == 0) return false;
      transport_.stay_busy();
      partial_->filled += size;
      if (partial_->filled < partial_->header.size) return true;
      const std::unique_ptr<Partial> whole = std::move(partial_);
      listener_->receive(*this, whole->header, {whole->payload, whole->filled});
      return true;
    }
    const std::span chunk(transport_.chunk_.get(), chunk_size);
    const std::size_t size = read_into(chunk.subspan(header_filled_));
    if (size == 0) return false;
    std::copy_n(header_start_.begin(), header_filled_, chunk.begin());
    take_packets(chunk.first(std::exchange(header_filled_, 0) + size));
    return true;
  }

  std::size_t read_into(std::span<std::byte> room) {
    rte::Attachments arrived;
    const ssize_t size = rte::receive_with_attachment(socket_.get(), room, arrived);
    if (!arrived.empty()) descriptors_in_ = std::move(arrived.back());
    if (size == 0) end("the connection was closed");
    if (size < 0 && !is_temporary(errno)) end("the connection broke: " + system_message(errno));
    return std::max<ssize_t>(size, 0);
  }

  void take_packets(ByteView bytes) {
    for (Header header; listener_ != nullptr && header.read_from(bytes);) {
      bytes = bytes.subspan(header.length());
      if (header.size > bytes.size()) return begin_partial(header, bytes);
      if (header.kind != PacketKind::wake_up) transport_.stay_busy();
      listener_->receive(*this, header, bytes.first(header.size));
      bytes = bytes.subspan(header.size);
    }
    if (listener_ == nullptr) return;
    std::ranges::copy(bytes, header_start_.begin());
    header_filled_ = bytes.size();
  }

  void begin_partial(const Header& header, ByteView start) {
    if (header.size > traits.largest_payload) {
      end(fmt::format("it sent a packet of {} bytes, which is over the limit", header.size));
      return;
    }
    partial_ = std::make_unique<Partial>(Partial{header, listener_->destination_of(header), start.size()});
    if (partial_->payload == nullptr) {
      partial_->memory = std::make_unique_for_overwrite<std::byte[]>(header.size);
      partial_->payload = partial_->memory.get();
    }
    Buffer(partial_->payload, header.size).unpack(0, start);
    read();
  }

  bool end(const std::string& reason) {
    std::exchange(listener_, nullptr)->closed(*this, reason);
    return false;
  }

  SocketTransport& transport_;
  rte::Descriptor socket_;
  Listener* listener_ = nullptr;
  std::optional<rte::SilenceMeter> silence_;

  Bytes outgoing_;
  std::size_t written_ = 0;
  rte::Attachments descriptors_out_;

  std::array<std::byte, sizeof(Header)> header_start_{};
  std::size_t header_filled_ = 0;
  std::unique_ptr<Partial> partial_;
  std::vector<rte::Descriptor> descriptors_in_;
};

SocketTransport::SocketTransport()
    : poll_set_(epoll_create1(EPOLL_CLOEXEC)), chunk_(std::make_unique_for_overwrite<std::byte[]>(chunk_size)) {
  if (!poll_set_) fail_system(Failure::other, "make a poll set");
}

LinkPtr SocketTransport::open(rte::Descriptor socket) {
  const std::size_t number = socket.get();
  if (number >= links_.size()) links_.resize(number + 1);
  links_[number] = std::make_shared<SocketLink>(*this, std::move(socket));
  return LinkPtr(links_[number].get());
}

bool SocketTransport::poll() {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(poll_set_.get(), events.data(), events.size(), 0);
  if (const int left = busy_polls_.load(std::memory_order_relaxed); count <= 0 && left > 0) {
    busy_polls_.store(left - 1, std::memory_order_relaxed);
  }
  for (int index = 0; index < count; ++index) {
    // Handling one event may close any link.
    if (const std::shared_ptr<SocketLink> link = links_[events[index].data.fd]) link->handle(events[index].events);
  }
  return count > 0;
}

void SocketTransport::notice_events() {
  pollfd set{.fd = poll_set_.get(), .events = POLLIN};
  if (::poll(&set, 1, 0) > 0) busy_polls_.store(1, std::memory_order_relaxed);
}

void SocketTransport::stay_busy() { busy_polls_.store(polls_while_busy, std::memory_order_relaxed); }

bool SocketTransport::close_silent_links(Seconds silence) {
  bool has_tcp = false;
  for (const std::shared_ptr<SocketLink>& slot : links_) {
    if (const std::shared_ptr<SocketLink> link = slot) has_tcp |= link->check_silence(silence);
  }
  return has_tcp;
}

}  // namespace libdpm::comm
