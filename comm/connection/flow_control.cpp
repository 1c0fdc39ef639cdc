#include "comm/connection/flow_control.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "rte/base/memory_reserve.hpp"

namespace libdpm::comm {
namespace {

/// What each sender may have waiting here whatever the others do.
constexpr std::size_t own_share = 16 << 10;

struct Growth {
  Seconds grace;
  double bytes_per_second;

  std::size_t after(Seconds stall) const {
    return static_cast<std::size_t>(std::max(0.0, (stall - grace).count()) * bytes_per_second);
  }
};

constexpr Growth while_waiting{Seconds(0.25), 256 << 20};
// Outside MPI a program is far more likely to be computing. But it may be waiting for a file, so this is not zero.
constexpr Growth while_silent{Seconds(10), 256 << 10};

}  // namespace

bool ReceiveBudget::is_full() const { return held_ >= limit() || rte::is_short_of_memory(); }

bool ReceiveBudget::is_overdrawn() const { return held_ >= limit() + overdraft || rte::is_short_of_memory(); }

bool ReceiveBudget::review(Seconds elapsed, bool is_waiting) {
  const bool is_stalled = !std::exchange(has_progressed_, false);
  stalled_ = is_stalled ? stalled_ + elapsed : Seconds();
  waited_ = is_stalled && is_waiting ? waited_ + elapsed : Seconds();
  if (!rte::restore_memory_reserve()) return waited_ < while_waiting.grace;
  for_waits_ = std::max(for_waits_, while_waiting.after(waited_));
  for_silence_ = while_silent.after(stalled_);

  std::vector<FlowControl*> senders;
  for (FlowControl& sender : throttled_) senders.push_back(&sender);
  for (FlowControl* sender : senders) sender->update();
  return true;
}

void FlowControl::reset(std::uint64_t window) {
  window_ = window;
  ours_ = theirs_ = {.limit = window};
  spent_ = arrived_ = 0;
  unlink();
}

void FlowControl::take(const Credit& credit) {
  if (ours_.limit != unlimited) ours_ = credit;
}

void FlowControl::defer(Deferred& message) {
  deferred_.push_back(message);
  update();
}

bool FlowControl::has_room() const { return held_ < own_share || !budget_.is_full(); }

[[gnu::noinline]] void FlowControl::update() {
  while (!deferred_.empty() && has_room()) pop_front(deferred_).spool();
  Credit credit{theirs_.limit, has_room()};
  if (is_window_low() && (credit.takes_payloads || !budget_.is_overdrawn())) credit.limit = arrived_ + window_;
  if (credit.limit != theirs_.limit || credit.takes_payloads != theirs_.takes_payloads) {
    theirs_ = credit;
    owner_.send_credit();
  }
  if (credit.takes_payloads) return unlink();
  if (is_linked()) return;
  budget_.throttled_.push_back(*this);
  owner_.throttled();
}

[[gnu::noinline]] void FlowControl::share_room() {
  if (is_linked()) {
    budget_.has_progressed_ = true;
    update();
  }
  while (budget_.is_throttling() && !budget_.is_full()) budget_.throttled_.front().update();
}

}  // namespace libdpm::comm
