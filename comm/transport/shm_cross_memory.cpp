#include "comm/transport/shm_cross_memory.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "comm/transport/progress_lock.hpp"
#include "rte/base/clock.hpp"
#include "rte/base/error.hpp"
#include "rte/base/log.hpp"
#include "rte/base/secret.hpp"

namespace libdpm::comm::shm {
namespace {

using namespace std::chrono_literals;
using State = CopyRequest::State;

/// Linux copies at most 2 GiB in a call.
constexpr std::size_t longest_read = 1 << 30;
/// No signal interrupts a copy, and one of this size is over well within `longest_write_time`.
constexpr std::size_t longest_write = 128 << 20;
constexpr auto longest_write_time = 1s;
/// An older request may be a dead receiver's, whose process id has gone to another.
constexpr auto request_lifetime = 100ms;
/// A request that is not claimed costs a system call, which is 1% of reading this much.
constexpr std::size_t backoff_size = 1 << 20;

Clock::time_point time_of(const CopyRequest::Part& part) { return Clock::time_point(Clock::duration(part.posted_at)); }

}  // namespace

CrossMemory::CrossMemory(CopyRequest& own) : own_(own), cookie_(rte::random_number() | 1) {}

CrossMemory::Key CrossMemory::key() const { return {getpid(), cookie_, &cookie_, &own_.guard}; }

void CrossMemory::connect(const Key& peer, CopyRequest& peers) {
  peer_ = peer;
  peers_ = &peers;
  may_read_ = may_write_ = true;
}

CrossMemory::Read CrossMemory::read(std::byte* from, std::span<std::byte> into) {
  for (std::size_t done = 0; may_read_ && done < into.size(); done += longest_read) {
    may_read_ = copy_from_peer(from + done, into.subspan(done, std::min(longest_read, into.size() - done)));
  }
  is_verified_ |= may_read_;
  return may_read_ ? Read::complete : Read::impossible;
}

bool CrossMemory::is_worth_sharing(std::size_t size) {
  if (size < shortest_shared || is_pending_ || !is_verified_ || !may_read_) return false;
  return std::exchange(backoff_, backoff_ - std::min(backoff_, size)) == 0;
}

void CrossMemory::post_half(std::byte* from, std::span<std::byte> into) {
  const std::size_t size = std::min(into.size() / 2, longest_write), start = into.size() - size;
  posted_ = {from + start, into.data() + start, size, Clock::now().time_since_epoch().count()};
  own_.post(posted_);
}

CrossMemory::Read CrossMemory::read_with_sender(std::byte* from, std::span<std::byte> into) {
  read(from, into.first(into.size() - posted_.size));
  if (own_.withdraw()) {
    backoff_ = backoff_size;
    return read(posted_.from, {posted_.to, posted_.size});
  }
  // A sender that keeps its core takes as long as this process did. Waiting for it lets the next read be shared too.
  is_pending_ = true;
  const Clock::time_point now = Clock::now(), end = now + (now - time_of(posted_));
  while (!has_answer() && Clock::now() < end) relax();
  return has_answer() ? take_answer() : Read::pending;
}

CrossMemory::Read CrossMemory::take_answer() {
  is_pending_ = false;
  if (own_.state() != State::done) return read(posted_.from, {posted_.to, posted_.size});
  return may_read_ ? Read::complete : Read::impossible;
}

bool CrossMemory::stop_sender() {
  const auto may_write = [this] {
    return is_pending_ && !has_answer() && (kill(static_cast<pid_t>(peer_.process), 0) == 0 || errno != ESRCH);
  };
  if (!may_write()) return true;
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(&own_.guard) % getpagesize();
  mprotect(&own_.guard - into_page, into_page + 1, PROT_READ);
  for (const auto end = Clock::now() + longest_write_time; may_write(); std::this_thread::sleep_for(100us)) {
    if (Clock::now() >= end) return false;
  }
  return true;
}

bool CrossMemory::serve_request() {
  if (!is_verified_) is_verified_ = may_write_ = copy_from_peer(nullptr, {});
  const std::optional<CopyRequest::Part> part = may_write_ ? peers_->claim() : std::nullopt;
  if (!part) return false;
  const bool is_fresh = std::chrono::abs(Clock::now() - time_of(*part)) < request_lifetime;
  if (is_fresh) may_write_ = copy_to_peer(*part);
  peers_->answer(is_fresh && may_write_);
  return true;
}

// The cookie is read last. It shows that the bytes came from the peer and not from a later owner of its process id, and
// that the peer had not given this process up and taken its buffer back.
bool CrossMemory::copy_from_peer(std::byte* from, std::span<std::byte> into) const {
  std::uint64_t cookie = 0;
  const iovec here[] = {{into.data(), into.size()}, {&cookie, sizeof cookie}};
  const iovec there[] = {{from, into.size()}, {const_cast<void*>(peer_.cookie_place), sizeof cookie}};
  const ssize_t copied = process_vm_readv(static_cast<pid_t>(peer_.process), here, 2, there, 2, 0);
  if (copied < 0) rte::trace("cross-memory attach is not possible: {}", system_message(errno));
  return cookie == peer_.cookie;
}

bool CrossMemory::copy_to_peer(const CopyRequest::Part& part) const {
  std::byte anything{};
  const iovec here[] = {{&anything, 1}, {part.from, part.size}};
  const iovec there[] = {{peer_.guard_place, 1}, {part.to, part.size}};
  const ssize_t copied = process_vm_writev(static_cast<pid_t>(peer_.process), here, 2, there, 2, 0);
  return copied == static_cast<ssize_t>(1 + part.size);
}

}  // namespace libdpm::comm::shm
