// A window at work: its ranges and its epochs.

#include "comm/window/window.hpp"

#include <numeric>

#include "rte/base/log.hpp"

namespace libdpm::comm::rma {
namespace {

/// Runs `last` even if `first` throws: a call that closes an epoch does so even when the window has failed.
void in_any_case(auto&& first, auto&& last) {
  try {
    first();
  } catch (const std::exception&) {
    last();
    throw;
  }
  last();
}

}  // namespace

void Window::check_range(const Target& target, const Place& place) {
  if (flavor_ != Flavor::dynamic && target.displacement < 0) {
    fail(Failure::disp, "the displacement {} is negative", target.displacement);
  }
  if (target.size() == 0) return;
  if (flavor_ == Flavor::dynamic) {
    if (is_attached(target.rank, place)) return;
    fail(Failure::rma_range, "{} bytes at {:#x} are not all attached on rank {}", target.size(), place.address,
         target.rank);
  }
  const Part& part = parts_[target.rank];
  fail(Failure::rma_range, "{} bytes at displacement {}, in units of {}, do not fit the {} bytes of rank {}",
       target.size(), target.displacement, part.unit, part.size, target.rank);
}

bool Window::is_attached(int rank, const Place& place) {
  const std::lock_guard lock(regions_mutex_);
  KnownRegions& known = known_regions_[rank];
  const std::uint64_t edition = backend_->edition_of(rank);
  if (known.edition == edition && known.regions.cover(place)) return true;
  known = {backend_->regions_of(rank), edition};
  return known.regions.cover(place);
}

void Window::require_dynamic() const {
  if (flavor_ != Flavor::dynamic) fail(Failure::rma_flavor, "the window is not from MPI_Win_create_dynamic");
}

void Window::attach(const void* base, std::int64_t size) {
  require_dynamic();
  backend_->attach({address_of(base), static_cast<std::uint64_t>(size)});
}

void Window::detach(const void* base) {
  require_dynamic();
  backend_->detach(address_of(base));
}

void Window::fence(bool opens_next) {
  epochs_.fence(opens_next);
  in_any_case([this] { backend_->flush(any, Completion::at_target); }, [this] { backend_->barrier(); });
}

std::vector<int> Window::ranks_of(const Group& group) const {
  std::vector<int> ranks;
  for (int index = 0; index < group.size(); ++index) {
    const std::optional<int> rank = members_.group().rank_of(group.at(index));
    if (!rank) fail(Failure::group, "the group has members that are not in the window");
    ranks.push_back(*rank);
  }
  return ranks;
}

void Window::post(const Group& origins, bool is_unchecked) {
  const std::vector<int> ranks = ranks_of(origins);
  members_.check();
  epochs_.post();
  exposure_.expect(members_, ranks, complete_tag);
  if (!is_unchecked) exposure_.send(members_, ranks, post_tag);
}

void Window::start(const Group& targets, bool is_unchecked) {
  const std::vector<int> ranks = ranks_of(targets);
  members_.check();
  epochs_.start(ranks);
  if (is_unchecked) return;
  Signals posts;
  posts.expect(members_, ranks, post_tag);
  try {
    posts.finish(members_);
  } catch (const Error&) {
    epochs_.complete();
    throw;
  }
}

void Window::complete() {
  const std::vector<int> targets = epochs_.complete();
  in_any_case([this] { backend_->flush(any, Completion::at_target); },
              [&] {
                Signals completions;
                completions.send(members_, targets, complete_tag);
                completions.finish(members_);
              });
}

void Window::wait() {
  epochs_.check_posted();
  in_any_case([this] { exposure_.finish(members_); }, [this] { epochs_.end_exposure(); });
}

bool Window::test() {
  epochs_.check_posted();
  make_progress(&members_.engine());
  if (!exposure_.is_done()) return false;
  wait();
  return true;
}

void Window::lock(int target, Hold hold) {
  members_.check();
  target == any ? epochs_.lock_all(hold) : epochs_.lock(target, hold);
  if (hold == Hold::unchecked) return;
  try {
    backend_->lock(target, hold);
  } catch (const std::exception&) {
    target == any ? epochs_.unlock_all() : epochs_.unlock(target);
    throw;
  }
}

void Window::unlock(int target) {
  const Hold hold = target == any ? epochs_.hold_on_all() : epochs_.hold_on(target);
  in_any_case([&] { flush(target, Completion::at_target); },
              [&] {
                if (hold != Hold::unchecked) backend_->unlock(target, hold);
                target == any ? epochs_.unlock_all() : epochs_.unlock(target);
              });
}

void Window::release_locks() {
  for (const int target : epochs_.locked_targets()) {
    try {
      unlock(target);
    } catch (const Error& error) {
      rte::trace("while releasing a lock: {}", error.what());
    }
  }
}

void Window::sync() {
  backend_->sync();
  members_.check();
}

void Window::check_closable() const {
  if (!members_.loss()) epochs_.check_closed();
}

void Window::close() {
  release_locks();
  exposure_.abandon(members_);
  try {
    members_.barrier();
  } catch (const Error&) {
    // If a member has finalized instead, the rest may still be using this rank's memory.
    std::vector<int> everyone(members_.size());
    std::iota(everyone.begin(), everyone.end(), 0);
    Signals farewells;
    farewells.send(members_, everyone, farewell_tag);
    farewells.expect(members_, everyone, farewell_tag);
    farewells.finish(members_);
    throw;
  }
}

}  // namespace libdpm::comm::rma
