#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace libdpm::comm::shm {

/// A receiver's request that the sender copy part of a payload, so that two cores share the work. It lies in shared
/// memory, and all zero is its first state. The receiver never depends on a sender that has not claimed it.
///
///     idle <--> posted --> claimed --> done or refused --> posted
class CopyRequest {
 public:
  enum class State : std::uint32_t { idle, posted, claimed, done, refused };

  struct Part {
    /// In the sender's memory.
    std::byte* from;
    /// In the receiver's.
    std::byte* to;
    std::size_t size;
    /// By the monotonic clock.
    std::int64_t posted_at;
  };

  State state() const { return state_.load(); }

  // For the receiver.

  void post(const Part& part) {
    part_ = part;
    state_.store(State::posted);
  }

  /// False if the sender has claimed it.
  bool withdraw() { return move(State::posted, State::idle); }

  // For the sender.

  std::optional<Part> claim() { return move(State::posted, State::claimed) ? std::optional(part_) : std::nullopt; }
  void answer(bool is_copied) { state_.store(is_copied ? State::done : State::refused); }

  /// The sender's copy begins with this byte, through the receiver's own mapping. So the receiver stops all later
  /// copies by making that mapping read-only.
  std::byte guard;

 private:
  bool move(State from, State to) { return state_.compare_exchange_strong(from, to); }

  std::atomic<State> state_;
  Part part_;
};

}  // namespace libdpm::comm::shm
