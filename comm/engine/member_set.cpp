#include "comm/engine/member_set.hpp"

#include <algorithm>

namespace libdpm::comm {

void MemberSet::add(Range range) {
  if (range.size() <= 0) return;
  const auto first_touched = std::ranges::lower_bound(ranges_, range.first, {}, &Range::end);
  const auto past_touched = std::ranges::upper_bound(ranges_, range.end, {}, &Range::first);
  if (first_touched < past_touched) {
    range = {std::min(range.first, first_touched->first), std::max(range.end, past_touched[-1].end)};
  }
  ranges_.insert(ranges_.erase(first_touched, past_touched), range);
}

bool MemberSet::includes(const MemberSet& other) const {
  return std::ranges::all_of(other.ranges_, [this](Range range) { return includes(range); });
}

int MemberSet::first_absent_from(int member) const {
  const auto range = std::ranges::upper_bound(ranges_, member, {}, &Range::end);
  return range != ranges_.end() && range->first <= member ? range->end : member;
}

MemberSet MemberSet::intersection(const MemberSet& other) const { return without(without(other)); }

MemberSet MemberSet::without(const MemberSet& other) const {
  MemberSet rest;
  for (Range range : ranges_) {
    auto hole = std::ranges::upper_bound(other.ranges_, range.first, {}, &Range::end);
    for (; hole != other.ranges_.end() && hole->first < range.end; ++hole) {
      rest.add({range.first, hole->first});
      range.first = hole->end;
    }
    rest.add(range);
  }
  return rest;
}

}  // namespace libdpm::comm
