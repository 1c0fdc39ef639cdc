#include "comm/window/direct.hpp"

#include <algorithm>

namespace libdpm::comm::rma {
namespace {

using namespace std::chrono_literals;

// For an origin's buffer that is not contiguous.
constexpr PortionLimits staged{.size = 64 << 10, .extents = Neighbour::limits.extents};
// How long a reader lets waiting writers go first. It outlasts a waiter's longest sleep. It has an end because the
// writers may be waiting for a holder that waits for this reader.
constexpr auto courtesy = 5ms;
// A polling target takes an offer in a fraction of this, on a slow machine too. With the backoff, a busy target costs
// each access a few percent of the kernel's copy.
constexpr auto offer_patience = 3us;
constexpr int longest_backoff = 64;

}  // namespace

Direct::Direct(const Members& members, Seat* seats, std::vector<pid_t> processes)
    : members_(members), seats_(seats), processes_(std::move(processes)), backoffs_(processes_.size()) {
  const Locked locked(engine().monitor());
  if (!processes_.empty()) engine().pollers.push_back(*this);
}

Direct::~Direct() {
  own_seat().is_vacated = true;
  const Locked locked(engine().monitor());
  Poller::unlink();
}

void Direct::acquire(auto&& attempt) const {
  wait_until([&] {
    members_.check();
    return attempt();
  });
}

class Direct::Guard {
 public:
  Guard(const Direct& passage, int target) : lock_(passage.seats_[target].guard) {
    passage.acquire([this] { return lock_.try_exclusive(); });
  }
  Guard(const Guard&) = delete;
  ~Guard() { lock_.release_exclusive(); }

 private:
  SharedLock& lock_;
};

void Direct::reach(int target, auto&& copy) const {
  {
    const Locked locked(engine().monitor());
    members_.require_running(target);
  }
  if (seats_[target].is_vacated) members_.await_loss();
  try {
    copy(Neighbour{target, processes_[target]});
  } catch (const Error& error) {
    if (error.failure() == Failure::process_aborted) members_.await_loss();
    throw;
  }
}

bool Direct::hand_over(int target, const Portion& portion, Change change, const Buffer& operand, const Buffer& result) {
  constexpr auto relaxed = std::memory_order_relaxed;
  if (portion.extents.size() > 1 || operand.size() + result.size() > Hatch::capacity) return false;
  Backoff& backoff = backoffs_[target];
  if (const int left = backoff.left.load(relaxed); left > 0) {
    backoff.left.store(left - 1, relaxed);
    return false;
  }
  Hatch& hatch = seats_[target].hatch;
  if (!hatch.offer(portion.extents.front(), change, operand, result.size() > 0)) return false;
  // The target may be waiting at this rank's hatch.
  for (const auto end = Clock::now() + offer_patience; !hatch.is_done() && Clock::now() < end;) poll();
  if (!hatch.is_done() && hatch.withdraw()) {
    const int length = std::clamp(2 * backoff.length.load(relaxed), 1, longest_backoff);
    backoff.length.store(length, relaxed);
    backoff.left.store(length - 1, relaxed);
    return false;
  }
  acquire([&] { return hatch.is_done(); });
  hatch.collect(result);
  backoff.length.store(0, relaxed);
  return true;
}

void Direct::read(int target, const Portion& portion, std::byte* out) {
  if (hand_over(target, portion, {Operator::no_op}, {}, {out, portion.size})) return;
  reach(target, [&](const Neighbour& other) { other.read(portion, out); });
}

void Direct::write(int target, const Portion& portion, const std::byte* in) {
  if (hand_over(target, portion, {Operator::replace}, {in, portion.size}, {})) return;
  reach(target, [&](const Neighbour& other) { other.write(portion, in); });
}

void Direct::put(int target, const Place& place, const Buffer& data) {
  if (data.is_contiguous()) {
    return for_each_portion(place, Neighbour::limits,
                            [&](const Portion& portion) { write(target, portion, portion.of(data).data()); });
  }
  Bytes staging(std::min(place.size, staged.size));
  for_each_portion(place, staged, [&](const Portion& portion) {
    data.pack(portion.position, {staging.data(), portion.size});
    write(target, portion, staging.data());
  });
}

void Direct::get(int target, const Place& place, const Buffer& data) {
  if (data.is_contiguous()) {
    return for_each_portion(place, Neighbour::limits,
                            [&](const Portion& portion) { read(target, portion, portion.of(data).data()); });
  }
  Bytes staging(std::min(place.size, staged.size));
  for_each_portion(place, staged, [&](const Portion& portion) {
    read(target, portion, staging.data());
    data.unpack(portion.position, {staging.data(), portion.size});
  });
}

void Direct::update(int target, const Place& place, const Update& update) {
  for_each_portion(place, {largest_update, staged.extents, update.element_size}, [&](const Portion& portion) {
    // A copy, since programs pass one buffer as both operand and result.
    std::byte operand[largest_update];
    const Buffer given = update.operand_for(portion);
    given.pack(0, {operand, given.size()});
    const Buffer result = update.result_for(portion);

    const Guard guard(*this, target);
    if (is_mapped(target)) return update.change.apply(portion, operand, result);
    if (hand_over(target, portion, update.change, {operand, given.size()}, result)) return;
    reach(target, [&](const Neighbour& other) {
      std::byte values[largest_update];
      other.read(portion, values);
      result.unpack(0, {values, result.size()});
      if (update.change.apply({values, portion.size}, operand)) other.write(portion, values);
    });
  });
}

// A member that has finalized had seen the end of every barrier that it entered.
void Direct::barrier() {
  std::atomic<std::uint64_t>& arrivals = seats_[0].arrivals;
  if (const std::optional<Error> loss = members_.loss()) throw Error(*loss);
  const std::uint64_t all = ++barriers_ * members_.size();
  ++arrivals;
  wait_until([&] {
    if (arrivals >= all) return true;
    const std::optional<Error> loss = members_.loss();
    if (loss && arrivals < all) throw Error(*loss);
    return false;
  });
}

void Direct::lock(int target, Hold hold) {
  if (target == any) return acquire([this] { return try_lock_all(); });
  hold == Hold::exclusive ? lock_exclusive(seats_[target]) : lock_shared(seats_[target]);
}

void Direct::lock_exclusive(Seat& seat) {
  if (seat.epoch.try_exclusive()) return;
  ++seat.waiting_writers;
  acquire([&] { return seat.epoch.try_exclusive(); });
  --seat.waiting_writers;
}

void Direct::lock_shared(Seat& seat) {
  if (seat.waiting_writers > 0) {
    const auto end = Clock::now() + courtesy;
    acquire([&] { return seat.waiting_writers == 0 || Clock::now() >= end; });
  }
  acquire([&] { return seat.epoch.try_shared(); });
}

// All or none, since a writer that holds one rank may be waiting for another.
bool Direct::try_lock_all() {
  int locked = 0;
  while (locked < members_.size() && seats_[locked].epoch.try_shared()) ++locked;
  if (locked == members_.size()) return true;
  while (locked > 0) seats_[--locked].epoch.release_shared();
  return false;
}

void Direct::unlock(int target, Hold hold) {
  if (hold == Hold::exclusive) return seats_[target].epoch.release_exclusive();
  if (target != any) return seats_[target].epoch.release_shared();
  for (Seat& seat : std::span(seats_, members_.size())) seat.epoch.release_shared();
}

void Direct::attach(Extent region) {
  const Guard guard(*this, members_.rank());
  regions_.attach(region);
  list_regions();
}

void Direct::detach(std::uint64_t address) {
  const Guard guard(*this, members_.rank());
  regions_.detach(address);
  list_regions();
  ++own_seat().edition;
}

void Direct::list_regions() {
  own_seat().region_list = {address_of(regions_.list().data()), std::span(regions_.list()).size_bytes()};
}

Regions Direct::regions_of(int target) {
  const Guard guard(*this, target);
  if (target == members_.rank()) return regions_;
  const Extent where = seats_[target].region_list;
  std::vector<Extent> list(where.size / sizeof(Extent));
  reach(target, [&](const Neighbour& other) { other.read(where, list.data()); });
  return Regions(std::move(list));
}

}  // namespace libdpm::comm::rma
