#pragma once

// MPI's operations on groups. Each keeps the order that the standard gives, and takes time in proportion to the
// runs involved rather than the members.

#include <span>

#include "group/group.hpp"

namespace libdpm {

Group unite(const Group& first, const Group& second);
Group intersect(const Group& first, const Group& second);
Group subtract(const Group& first, const Group& second);

/// Throws an Error if the two share a member.
Group concatenate(const Group& first, const Group& second);

bool is_subset(const Group& part, const Group& whole);

/// The members that belong to one job.
Group members_of_job(const Group& group, JobId job);

/// first, first + stride, and so on, up to last.
struct RankRange {
  int first = 0;
  int last = 0;
  int stride = 1;
};

/// Each throws an Error for a rank that is out of range or given twice, or a stride that leads nowhere.
Group select(const Group& group, std::span<const int> ranks);
Group select(const Group& group, std::span<const RankRange> ranges);

}  // namespace libdpm
