#pragma once

// Credits, which bound what a receiver holds for messages that nobody has asked for. These are rules without I/O.
//
// A message costs its payload and a fixed overhead. The receiver keeps a window of credit open for each sender. Once
// its budget is full it takes envelopes only: payloads stay with their senders, so a receive for a later tag still
// finds its message. When the envelopes have overdrawn the budget too, it stops giving credit.

#include <cstdint>

#include "comm/transport/hooks.hpp"
#include "rte/base/clock.hpp"

namespace libdpm::comm {

class FlowControl;

/// About what keeping a message takes, apart from its payload.
inline constexpr std::size_t message_overhead = 192;

/// What one process may hold of unexpected messages, from all senders together.
class ReceiveBudget {
 public:
  /// It has room for 100,000 short messages.
  static constexpr std::size_t usual_size = 20 << 20;
  static constexpr std::size_t overdraft = 4 << 20;

  explicit ReceiveBudget(std::size_t size = usual_size) : size_(size) {}

  bool is_full() const;
  bool is_overdrawn() const;
  /// Whether some sender is being held back. If so, call review() every so often.
  bool is_throttling() const { return !throttled_.empty(); }
  std::size_t held() const { return held_; }

  /// A program that takes nothing from a sender that is held back may be waiting for something that this sender does
  /// only after its sends. No receiver can tell that from slowness, so the budget grows with the length of such a
  /// stall. `is_waiting` says whether the program has spent the time since the last review waiting in MPI.
  ///
  /// False if the program is stuck, and there is no memory to grow into.
  bool review(Seconds elapsed, bool is_waiting);

 private:
  friend class FlowControl;

  std::size_t limit() const { return size_ + std::max(for_waits_, for_silence_); }

  std::size_t size_;
  std::size_t held_ = 0;
  HookedList<FlowControl> throttled_;
  bool has_progressed_ = false;
  Seconds stalled_{};
  Seconds waited_{};
  /// It stays, so that a program that needs this much each time round a loop waits for it once.
  std::size_t for_waits_ = 0;
  std::size_t for_silence_ = 0;
};

struct Credit {
  /// The sender may go on until all its messages together have cost this much.
  std::uint64_t limit = 0;
  std::uint32_t takes_payloads = 1;
  /// For the Connection: how many packets the sender of this has received.
  std::uint32_t received = 0;
};

/// The credit between this process and one peer, in both directions.
class FlowControl : public Hook<FlowControl> {
 public:
  class Owner {
   public:
    virtual void send_credit() = 0;
    /// The peer is being held back, and was not before.
    virtual void throttled() = 0;

   protected:
    ~Owner() = default;
  };

  /// An unexpected message whose payload stayed with its sender only for want of credit.
  class Deferred : public Hook<Deferred> {
   public:
    virtual void spool() = 0;

   protected:
    ~Deferred() = default;
  };

  FlowControl(ReceiveBudget& budget, Owner& owner) : budget_(budget), owner_(owner) {}

  /// For a new link. Both ends use the same window.
  void reset(std::uint64_t window);

  // Sending.
  bool may_send() const { return spent_ < ours_.limit; }
  bool may_send_payload() const { return ours_.takes_payloads; }
  void spend(std::size_t payload_size) { spent_ += message_overhead + payload_size; }
  void take(const Credit& credit);
  /// A process in MPI_Finalize cannot keep its messages.
  void ignore_limits() { ours_ = {.limit = unlimited}; }

  // Receiving.
  const Credit& granted() const { return theirs_; }
  /// After the message has been matched or held.
  void arrived(std::size_t payload_size) {
    arrived_ += message_overhead + payload_size;
    if (is_window_low()) [[unlikely]]
      update();
  }
  void hold(std::size_t size) {
    held_ += size;
    budget_.held_ += size;
  }
  void release(std::size_t size) {
    held_ -= size;
    budget_.held_ -= size;
    if (budget_.is_throttling()) [[unlikely]]
      share_room();
  }
  /// It is spooled as soon as there is room.
  void defer(Deferred& message);

 private:
  friend class ReceiveBudget;
  static constexpr std::uint64_t unlimited = UINT64_MAX;

  bool is_window_low() const { return arrived_ + window_ / 2 > theirs_.limit; }
  bool has_room() const;
  void update();
  void share_room();

  ReceiveBudget& budget_;
  Owner& owner_;
  std::uint64_t window_ = 0;
  Credit ours_;
  std::uint64_t spent_ = 0;
  Credit theirs_;
  std::uint64_t arrived_ = 0;
  std::size_t held_ = 0;
  HookedList<Deferred> deferred_;
};

}  // namespace libdpm::comm
