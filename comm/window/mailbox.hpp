#pragma once

#include <atomic>

#include "comm/window/update.hpp"

namespace libdpm::comm::rma {

/// Where an origin offers a small access to a target that may be polling. Such a target does it several times faster
/// than the kernel copies between processes. If it is busy elsewhere, the origin takes the offer back.
///
/// It lies in shared memory, begins as zeros, and never waits.
class alignas(64) Mailbox {
 public:
  /// For operand and result together. Beyond this, the kernel's single copy is as fast.
  static constexpr std::size_t capacity = 4096;

  /// False if another origin is using it.
  bool offer(Extent extent, Change change, const Buffer& operand, bool has_result);
  bool is_done() const { return state_.load(std::memory_order_acquire) == State::done; }
  /// False if the target has begun, so that it will be done.
  bool withdraw() { return pass(State::offered, State::free); }
  /// Once it is done.
  void collect(const Buffer& result);

  /// For the target. Whether there was an offer.
  bool serve();

 private:
  enum class State : std::uint8_t { free, filling, offered, taken, done };

  bool pass(State from, State to) { return state_.compare_exchange_strong(from, to); }

  std::atomic<State> state_;
  Change change_;
  std::uint16_t operand_size_;
  std::uint16_t result_size_;
  Extent extent_;
  std::byte data_[capacity];
};

}  // namespace libdpm::comm::rma
