#include "comm/engine/retirement.hpp"

#include "comm/coll/team.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {

void Retirement::enter(const Group& everyone, ProcessName self) {
  stage_ = Stage::gathering;
  own_job_ = self.job;
  const Group own = members_of_job(everyone, self.job);
  const Tree tree(own.rank_of(self).value(), own.size(), 0);
  for (const Tree::Range& child : tree.children) children_.push_back(own.at(child.first));
  if (!tree.is_root()) {
    parent_ = own.at(tree.parent);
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
