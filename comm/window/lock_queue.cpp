#include "comm/window/lock_queue.hpp"

namespace libdpm::comm::rma {

std::vector<LockQueue::Claim> LockQueue::claim(const Claim& claim) {
  waiting_.push_back(claim);
  return grant();
}

std::vector<LockQueue::Claim> LockQueue::release() {
  --holders_;
  return grant();
}

std::vector<LockQueue::Claim> LockQueue::grant() {
  std::vector<Claim> granted;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const bool fits = holders_ == 0 || !(is_exclusive_ || next->is_exclusive);
    if (!fits || (next != waiting_.begin() && !next->may_overtake)) {
      ++next;
      continue;
    }
    ++holders_;
    is_exclusive_ = next->is_exclusive;
    granted.push_back(*next);
    next = waiting_.erase(next);
  }
  return granted;
}

}  // namespace libdpm::comm::rma
