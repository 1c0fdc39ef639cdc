#pragma once

#include "comm/transport/shm_copy_request.hpp"
#include "comm/transport/transport.hpp"

namespace libdpm::comm::shm {

/// Cross-memory attach: the kernel's copies between this process and one peer.
class CrossMemory {
 public:
  /// What the other end needs. It travels as it lies in memory.
  struct Key {
    std::int64_t process = 0;
    /// A value in that process's memory, and where. It is there for as long as the endpoint is open.
    std::uint64_t cookie = 0;
    const volatile void* cookie_place = nullptr;
    /// The guard of that process's CopyRequest.
    std::byte* guard_place = nullptr;
  };

  /// It is pending while the sender is still copying its part.
  using Read = FastEndpoint::Get;

  /// Sharing a shorter payload costs more in system calls than it saves.
  static constexpr std::size_t shortest_shared = 32 << 10;

  /// This process posts to `own`.
  explicit CrossMemory(CopyRequest& own);
  CrossMemory(const CrossMemory&) = delete;
  ~CrossMemory() { cookie_ = 0; }

  Key key() const;
  void connect(const Key& peer, CopyRequest& peers);

  // Receiving.

  Read read(std::byte* from, std::span<std::byte> into);

  /// Whether to read this payload with post_half() and read_with_sender().
  bool is_worth_sharing(std::size_t size);
  void post_half(std::byte* from, std::span<std::byte> into);
  /// Reads the first half, and the second too unless the sender has claimed it.
  Read read_with_sender(std::byte* from, std::span<std::byte> into);

  /// Whether the sender has answered a read that was pending.
  bool has_answer() const { return is_pending_ && own_.state() != CopyRequest::State::claimed; }
  Read take_answer();

  /// Sees to it that the sender writes here no more. False if it may still try, and so the request's memory, which is
  /// read-only now, has to stay mapped.
  bool stop_sender();

  // Sending.

  bool has_request() const { return may_write_ && peers_->state() == CopyRequest::State::posted; }
  /// Whether it has answered one.
  bool serve_request();

 private:
  bool copy_from_peer(std::byte* from, std::span<std::byte> into) const;
  bool copy_to_peer(const CopyRequest::Part& part) const;

  CopyRequest& own_;
  volatile std::uint64_t cookie_;
  CopyRequest* peers_ = nullptr;
  Key peer_;
  bool may_read_ = false;
  bool may_write_ = false;
  /// The cookie has shown that the process id means the peer here too, which it may not in a container.
  bool is_verified_ = false;

  /// The last that was posted.
  CopyRequest::Part posted_{};
  bool is_pending_ = false;
  /// How many bytes to read alone, after a sender has let a request pass.
  std::size_t backoff_ = 0;
};

}  // namespace libdpm::comm::shm
