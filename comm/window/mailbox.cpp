#include "comm/window/mailbox.hpp"

namespace libdpm::comm::rma {

bool Mailbox::offer(Extent extent, Change change, const Buffer& operand, bool has_result) {
  if (!pass(State::free, State::filling)) return false;
  operand.pack(0, {data_, operand.size()});
  change_ = change;
  operand_size_ = operand.size();
  result_size_ = has_result ? extent.size : 0;
  extent_ = extent;
  state_.store(State::offered, std::memory_order_release);
  return true;
}

void Mailbox::collect(const Buffer& result) {
  result.unpack(0, {data_ + operand_size_, result_size_});
  state_.store(State::free, std::memory_order_release);
}

bool Mailbox::serve() {
  if (state_.load(std::memory_order_relaxed) != State::offered || !pass(State::offered, State::taken)) return false;
  change_.apply({{&extent_, 1}, 0, extent_.size}, data_, Buffer(data_ + operand_size_, result_size_));
  state_.store(State::done, std::memory_order_release);
  return true;
}

}  // namespace libdpm::comm::rma
