#include "comm/window/shared_memory_backend.hpp"

#include <algorithm>

namespace libdpm::comm::rma {
namespace {

using namespace std::chrono_literals;

// For an origin's buffer that is not contiguous.
constexpr PortionLimits staged{.size = 64 << 10, .extents = RemoteMemory::limits.extents};
// How long a reader lets waiting writers go first. It outlasts a waiter's longest sleep. It has an end because the
// writers may be waiting for a holder that waits for this reader.
constexpr auto courtesy = 5ms;
// A polling target takes an offer in a fraction of this, on a slow machine too. With the backoff, a busy target costs
// each access a few percent of the kernel's copy.
constexpr auto offer_patience = 3us;
constexpr int longest_backoff = 64;

}  // namespace

SharedMemoryBackend::SharedMemoryBackend(const Members& members, RankState* states, std::vector<pid_t> processes)
    : members_(members), states_(states), processes_(std::move(processes)), backoffs_(processes_.size()) {
  const Locked locked(members_.engine().progress_lock());
  if (!processes_.empty()) members_.engine().pollers.push_back(*this);
}

SharedMemoryBackend::~SharedMemoryBackend() {
  own_state().is_vacated = true;
  const Locked locked(members_.engine().progress_lock());
  Poller::unlink();
}

void SharedMemoryBackend::acquire(auto&& attempt) const {
  wait_until(members_.engine(), [&] {
    members_.check();
    return attempt();
  });
}

class SharedMemoryBackend::Guard {
 public:
  Guard(const SharedMemoryBackend& backend, int target) : lock_(backend.states_[target].guard) {
    backend.acquire([this] { return lock_.try_exclusive(); });
  }
  Guard(const Guard&) = delete;
  ~Guard() { lock_.release_exclusive(); }

 private:
  SharedLock& lock_;
};

void SharedMemoryBackend::reach(int target, auto&& copy) const {
  {
    const Locked locked(members_.engine().progress_lock());
    members_.require_running(target);
  }
  if (states_[target].is_vacated) members_.await_loss();
  try {
    copy(RemoteMemory{target, processes_[target]});
  } catch (const Error& error) {
    if (error.failure() == Failure::process_aborted) members_.await_loss();
    throw;
  }
}

bool SharedMemoryBackend::hand_over(int target, const Portion& portion, Change change, const Buffer& operand,
                                    const Buffer& result) {
  constexpr auto relaxed = std::memory_order_relaxed;
  if (portion.extents.size() > 1 || operand.size() + result.size() > Mailbox::capacity) return false;
  Backoff& backoff = backoffs_[target];
  if (const int left = backoff.left.load(relaxed); left > 0) {
    backoff.left.store(left - 1, relaxed);
    return false;
  }
  Mailbox& mailbox = states_[target].mailbox;
  if (!mailbox.offer(portion.extents.front(), change, operand, result.size() > 0)) return false;
  // The target may be waiting at this rank's mailbox.
  for (const auto end = Clock::now() + offer_patience; !mailbox.is_done() && Clock::now() < end;) poll();
  if (!mailbox.is_done() && mailbox.withdraw()) {
    const int length = std::clamp(2 * backoff.length.load(relaxed), 1, longest_backoff);
    backoff.length.store(length, relaxed);
    backoff.left.store(length - 1, relaxed);
    return false;
  }
  acquire([&] { return mailbox.is_done(); });
  mailbox.collect(result);
  backoff.length.store(0, relaxed);
  return true;
}

void SharedMemoryBackend::read(int target, const Portion& portion, std::byte* out) {
  if (hand_over(target, portion, {Operator::no_op}, {}, {out, portion.size})) return;
  reach(target, [&](const RemoteMemory& other) { other.read(portion, out); });
}

void SharedMemoryBackend::write(int target, const Portion& portion, const std::byte* in) {
  if (hand_over(target, portion, {Operator::replace}, {in, portion.size}, {})) return;
  reach(target, [&](const RemoteMemory& other) { other.write(portion, in); });
}

void SharedMemoryBackend::put(int target, const Place& place, const Buffer& data) {
  if (data.is_contiguous()) {
    return for_each_portion(place, RemoteMemory::limits,
                            [&](const Portion& portion) { write(target, portion, portion.of(data).data()); });
  }
  Bytes staging(std::min(place.size, staged.size));
  for_each_portion(place, staged, [&](const Portion& portion) {
    data.pack(portion.position, {staging.data(), portion.size});
    write(target, portion, staging.data());
  });
}

void SharedMemoryBackend::get(int target, const Place& place, const Buffer& data) {
  if (data.is_contiguous()) {
    return for_each_portion(place, RemoteMemory::limits,
                            [&](const Portion& portion) { read(target, portion, portion.of(data).data()); });
  }
  Bytes staging(std::min(place.size, staged.size));
  for_each_portion(place, staged, [&](const Portion& portion) {
    read(target, portion, staging.data());
    data.unpack(portion.position, {staging.data(), portion.size});
  });
}

void SharedMemoryBackend::update(int target, const Place& place, const Update& update) {
  for_each_portion(place, {largest_update, staged.extents, update.element_size}, [&](const Portion& portion) {
    // A copy, since programs pass one buffer as both operand and result.
    std::byte operand[largest_update];
    const Buffer given = update.operand_for(portion);
    given.pack(0, {operand, given.size()});
    const Buffer result = update.result_for(portion);

    const Guard guard(*this, target);
    if (is_mapped(target)) return update.change.apply(portion, operand, result);
    if (hand_over(target, portion, update.change, {operand, given.size()}, result)) return;
    reach(target, [&](const RemoteMemory& other) {
      std::byte values[largest_update];
      other.read(portion, values);
      result.unpack(0, {values, result.size()});
      if (update.change.apply({values, portion.size}, operand)) other.write(portion, values);
    });
  });
}

// A member that has finalized had seen the end of every barrier that it entered.
void SharedMemoryBackend::barrier() {
  std::atomic<std::uint64_t>& arrivals = states_[0].arrivals;
  if (const std::optional<Error> loss = members_.loss()) throw Error(*loss);
  const std::uint64_t all = ++barriers_ * members_.size();
  ++arrivals;
  wait_until(members_.engine(), [&] {
    if (arrivals >= all) return true;
    const std::optional<Error> loss = members_.loss();
    if (loss && arrivals < all) throw Error(*loss);
    return false;
  });
}

void SharedMemoryBackend::lock(int target, Hold hold) {
  if (target == any) return acquire([this] { return try_lock_all(); });
  hold == Hold::exclusive ? lock_exclusive(states_[target]) : lock_shared(states_[target]);
}

void SharedMemoryBackend::lock_exclusive(RankState& seat) {
  if (seat.epoch.try_exclusive()) return;
  ++seat.waiting_writers;
  acquire([&] { return seat.epoch.try_exclusive(); });
  --seat.waiting_writers;
}

void SharedMemoryBackend::lock_shared(RankState& seat) {
  if (seat.waiting_writers > 0) {
    const auto end = Clock::now() + courtesy;
    acquire([&] { return seat.waiting_writers == 0 || Clock::now() >= end; });
  }
  acquire([&] { return seat.epoch.try_shared(); });
}

// All or none, since a writer that holds one rank may be waiting for another.
bool SharedMemoryBackend::try_lock_all() {
  int locked = 0;
  while (locked < members_.size() && states_[locked].epoch.try_shared()) ++locked;
  if (locked == members_.size()) return true;
  while (locked > 0) states_[--locked].epoch.release_shared();
  return false;
}

void SharedMemoryBackend::unlock(int target, Hold hold) {
  if (hold == Hold::exclusive) return states_[target].epoch.release_exclusive();
  if (target != any) return states_[target].epoch.release_shared();
  for (RankState& seat : std::span(states_, members_.size())) seat.epoch.release_shared();
}

void SharedMemoryBackend::attach(Extent region) {
  const Guard guard(*this, members_.rank());
  regions_.attach(region);
  list_regions();
}

void SharedMemoryBackend::detach(std::uint64_t address) {
  const Guard guard(*this, members_.rank());
  regions_.detach(address);
  list_regions();
  ++own_state().edition;
}

void SharedMemoryBackend::list_regions() {
  own_state().region_list = {address_of(regions_.list().data()), std::span(regions_.list()).size_bytes()};
}

Regions SharedMemoryBackend::regions_of(int target) {
  const Guard guard(*this, target);
  if (target == members_.rank()) return regions_;
  const Extent where = states_[target].region_list;
  std::vector<Extent> list(where.size / sizeof(Extent));
  reach(target, [&](const RemoteMemory& other) { other.read(where, list.data()); });
  return Regions(std::move(list));
}

}  // namespace libdpm::comm::rma
