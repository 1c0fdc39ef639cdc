#include "comm/engine/disconnect_barrier.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "comm/coll/tree.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

/// Up to here, all telling all takes no more messages than a coordinator, and a third of the time.
constexpr std::size_t most_jobs_without_coordinator = 4;

}  // namespace

void DisconnectBarrier::enter(const Group& everyone, ProcessName self) {
  stage_ = Stage::gathering;
  own_job_ = self.job;
  const Group own = members_of_job(everyone, self.job);
  const Tree tree(own.rank_of(self).value(), own.size(), 0);
  for (const Tree::Range& child : tree.children) children_.push_back(own.at(child.first));
  if (!tree.is_root()) {
    parent_ = own.at(tree.parent);
    return;
  }
  std::set<JobId> seen;
  for (const Run& run : everyone.runs()) {
    if (seen.insert(run.job).second) roots_.push_back({run.job, run.first});
  }
}

void DisconnectBarrier::hear(ProcessName from, Step step, std::vector<JobId> absent) {
  if (step == Step::subtree_disconnected) ++children_heard_;
  if (step == Step::job_disconnected) disconnected_.insert(from.job);
  if (step == Step::release) released_by_.push_back(from);
  if (step == Step::job_released) released_.insert(from.job);
  is_released_ |= step != Step::subtree_disconnected && step != Step::job_disconnected;
  is_dismissed_ |= step == Step::all_disconnected || step == Step::dismissal;
  if (!absent.empty()) absent_ = std::move(absent);
}

std::optional<DisconnectBarrier::Step> DisconnectBarrier::late_answer(Step step) {
  if (step == Step::release) return Step::job_released;
  return step == Step::job_released ? std::optional(Step::dismissal) : std::nullopt;
}

std::vector<DisconnectBarrier::Notice> DisconnectBarrier::advance() {
  std::vector<Notice> notices;
  if (stage_ != Stage::outside && ended_.contains(own_job_)) stage_ = Stage::over;
  const bool has_coordinator = roots_.size() > most_jobs_without_coordinator;
  if (stage_ == Stage::gathering && children_heard_ == children_.size()) {
    stage_ = Stage::reported;
    if (parent_) notices.push_back({*parent_, Step::subtree_disconnected});
    if (!has_coordinator) tell_roots(Step::job_disconnected, {}, notices);
  }
  if (stage_ != Stage::reported && stage_ != Stage::complete) return notices;

  if (has_coordinator) {
    take_part(notices);
  } else if (!parent_) {
    is_dismissed_ = is_released_ = have_all_answered(disconnected_, retired_place_);
  }
  // A coordinator's program may finalize as soon as it is complete, and another would then have to stand in.
  const bool still_coordinates = has_sent_releases_ && !is_dismissed_;
  if (stage_ == Stage::reported && is_released_ && !still_coordinates) {
    stage_ = Stage::complete;
    for (const ProcessName child : children_) notices.push_back({child, Step::all_disconnected});
  }
  if (is_dismissed_) stage_ = Stage::over;
  return notices;
}

void DisconnectBarrier::take_part(std::vector<Notice>& notices) {
  for (const ProcessName root : std::exchange(released_by_, {})) notices.push_back({root, Step::job_released});
  if (is_dismissed_) {
    for (const ProcessName root : roots_) {
      const bool waits = released_.contains(root.job) || std::ranges::binary_search(absent_, root.job);
      if (waits && root.job != own_job_ && !ended_.contains(root.job)) notices.push_back({root, Step::dismissal});
    }
    return;
  }
  while (ended_.contains(roots_[coordinator_].job)) ++coordinator_;
  const ProcessName coordinator = roots_[coordinator_];
  if (coordinator.job == own_job_) return coordinate(notices);
  if (std::exchange(told_, coordinator) == coordinator) return;
  notices.push_back({coordinator, is_released_ ? Step::job_released : Step::job_disconnected});
}

void DisconnectBarrier::coordinate(std::vector<Notice>& notices) {
  is_released_ = is_released_ || have_all_answered(disconnected_, retired_place_);
  if (!is_released_) return;
  if (!std::exchange(has_sent_releases_, true)) tell_roots(Step::release, released_, notices);
  if (!have_all_answered(released_, released_place_)) return;
  is_dismissed_ = true;
  std::vector<JobId> absent;
  std::ranges::set_difference(ended_, released_, std::back_inserter(absent));
  const std::size_t first = notices.size();
  tell_roots(Step::dismissal, {}, notices);
  for (Notice& dismissal : std::span(notices).subspan(first)) dismissal.absent = absent;
}

bool DisconnectBarrier::have_all_answered(const std::set<JobId>& jobs, std::size_t& place) const {
  const auto has_answered = [&](JobId job) { return job == own_job_ || jobs.contains(job) || ended_.contains(job); };
  while (place < roots_.size() && has_answered(roots_[place].job)) ++place;
  return place == roots_.size();
}

void DisconnectBarrier::tell_roots(Step step, const std::set<JobId>& spared, std::vector<Notice>& notices) const {
  for (const ProcessName root : roots_) {
    if (root.job != own_job_ && !ended_.contains(root.job) && !spared.contains(root.job))
      notices.push_back({root, step});
  }
}

}  // namespace libdpm::comm
