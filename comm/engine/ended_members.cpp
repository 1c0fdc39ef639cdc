#include "comm/engine/ended_members.hpp"

#include <algorithm>

namespace libdpm::comm {

void EndedMembers::add(MemberSet::Range members, bool have_failed) {
  all_.add(members);
  if (!have_failed) return;
  failed_.add(members);
  failures_.push_back(members);
}

int EndedMembers::acknowledge(int count) {
  int taken = 0;
  for (const MemberSet::Range& failure : failures_) {
    const int part = std::min(failure.size(), count - taken);
    acknowledged_.add({failure.first, failure.first + part});
    taken += part;
  }
  return acknowledged_count_ = std::max(acknowledged_count_, taken);
}

}  // namespace libdpm::comm
