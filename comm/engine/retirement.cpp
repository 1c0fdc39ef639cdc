#include "comm/engine/retirement.hpp"

#include "group/algebra.hpp"

namespace libdpm::comm {

void Retirement::enter(const Group& everyone, ProcessName self) {
  stage_ = Stage::gathering;
  own_job_ = self.job;
  const Group tree = members_of_job(everyone, self.job);
  const std::int64_t place = tree.rank_of(self).value();
  for (const std::int64_t child : {2 * place + 1, 2 * place + 2}) {
    if (child < tree.size()) children_.push_back(tree.at(child));
  }
  if (place > 0) {
    parent_ = tree.at((place - 1) / 2);
    return;
  }
  std::set<JobId> seen{self.job};
  for (const Run& run : everyone.runs()) {
    if (seen.insert(run.job).second) roots_.push_back({run.job, run.first});
  }
}

void Retirement::hear(ProcessName from, PacketKind kind) {
  if (kind == PacketKind::subtree_retired) ++children_heard_;
  if (kind == PacketKind::job_retired) retired_jobs_.insert(from.job);
  if (kind == PacketKind::all_retired) is_released_ = true;
}

std::vector<Retirement::Notice> Retirement::advance() {
  std::vector<Notice> notices;
  if (stage_ != Stage::outside && retired_jobs_.contains(own_job_)) stage_ = Stage::complete;
  if (stage_ == Stage::gathering && children_heard_ == children_.size()) {
    stage_ = Stage::reported;
    if (parent_) notices.push_back({*parent_, PacketKind::subtree_retired});
    for (const ProcessName root : roots_) notices.push_back({root, PacketKind::job_retired});
  }
  if (stage_ != Stage::reported) return notices;

  while (roots_heard_ < roots_.size() && retired_jobs_.contains(roots_[roots_heard_].job)) ++roots_heard_;
  if (parent_ ? is_released_ : roots_heard_ == roots_.size()) {
    stage_ = Stage::complete;
    for (const ProcessName child : children_) notices.push_back({child, PacketKind::all_retired});
  }
  return notices;
}

}  // namespace libdpm::comm
