#include "comm/window/epochs.hpp"

#include "rte/base/error.hpp"

namespace libdpm::comm::rma {

void Epochs::check_no_access() const {
  switch (access_) {
    case Access::fence_in_use:
      fail(Failure::rma_sync, "accesses since the last MPI_Win_fence await the next one");
    case Access::started:
      fail(Failure::rma_sync, "the epoch that MPI_Win_start opened is still open");
    case Access::locked:
      fail(Failure::rma_sync, "an epoch that MPI_Win_lock opened is still open");
    case Access::locked_all:
      fail(Failure::rma_sync, "the epoch that MPI_Win_lock_all opened is still open");
    default:
      break;
  }
}

void Epochs::check_not_posted() const {
  if (is_posted_) fail(Failure::rma_sync, "the epoch that MPI_Win_post opened is still open");
}

void Epochs::check_closed() const {
  check_no_access();
  check_not_posted();
}

void Epochs::fence(bool opens_next) {
  const std::lock_guard lock(changing_);
  if (access_ != Access::fence_in_use) check_no_access();
  check_not_posted();
  access_.store(opens_next ? Access::after_fence : Access::none, std::memory_order_relaxed);
}

void Epochs::start(std::vector<int> targets) {
  const std::lock_guard lock(changing_);
  check_no_access();
  started_ = std::move(targets);
  for (const int target : started_) is_started_[target] = true;
  access_ = Access::started;
}

std::vector<int> Epochs::complete() {
  const std::lock_guard lock(changing_);
  if (access_ != Access::started) fail(Failure::rma_sync, "MPI_Win_start has not been called");
  access_ = Access::none;
  for (const int target : started_) is_started_[target] = false;
  return std::exchange(started_, {});
}

void Epochs::post() {
  const std::lock_guard lock(changing_);
  check_not_posted();
  if (access_ == Access::fence_in_use) check_no_access();
  is_posted_ = true;
}

void Epochs::check_posted() const {
  if (!is_posted_) fail(Failure::rma_sync, "MPI_Win_post has not been called");
}

void Epochs::lock(int target, Hold hold) {
  const std::lock_guard lock(changing_);
  if (access_ != Access::locked) check_no_access();
  if (holds_[target] != Hold::none) fail(Failure::rma_sync, "this process has locked rank {} already", target);
  holds_[target].store(hold, std::memory_order_relaxed);
  ++locks_;
  access_.store(Access::locked, std::memory_order_relaxed);
}

Hold Epochs::hold_on(int target) const {
  const Hold hold = holds_[target];
  if (hold == Hold::none) fail(Failure::rma_sync, "MPI_Win_lock has not been called for rank {}", target);
  return hold;
}

void Epochs::unlock(int target) {
  const std::lock_guard lock(changing_);
  hold_on(target);
  holds_[target].store(Hold::none, std::memory_order_relaxed);
  if (--locks_ == 0) access_.store(Access::none, std::memory_order_relaxed);
}

void Epochs::lock_all(Hold hold) {
  const std::lock_guard lock(changing_);
  check_no_access();
  hold_on_all_ = hold;
  access_ = Access::locked_all;
}

Hold Epochs::hold_on_all() const {
  if (access_ != Access::locked_all) fail(Failure::rma_sync, "MPI_Win_lock_all has not been called");
  return hold_on_all_;
}

void Epochs::unlock_all() {
  const std::lock_guard lock(changing_);
  hold_on_all();
  access_ = Access::none;
}

std::vector<int> Epochs::locked_targets() const {
  if (access_ == Access::locked_all) return {any};
  std::vector<int> targets;
  for (int target = 0; std::ssize(targets) < locks_; ++target) {
    if (holds_[target] != Hold::none) targets.push_back(target);
  }
  return targets;
}

void Epochs::access_actively(int target) {
  switch (access_) {
    case Access::after_fence:
    case Access::fence_in_use:
      return access_.store(Access::fence_in_use, std::memory_order_relaxed);
    case Access::started:
      if (is_started_[target]) return;
      fail(Failure::rma_sync, "rank {} is not in the group given to MPI_Win_start", target);
    case Access::locked:
      refuse_unlocked(target);
    default:
      fail(Failure::rma_sync, "no epoch is open: call MPI_Win_fence, MPI_Win_start or MPI_Win_lock first");
  }
}

void Epochs::check_passive() const {
  const Access now = access_;
  if (now != Access::locked && now != Access::locked_all) fail(Failure::rma_sync, "this process has locked no rank");
}

void Epochs::refuse_unlocked(int target) { fail(Failure::rma_sync, "this process has not locked rank {}", target); }

}  // namespace libdpm::comm::rma
