#pragma once

#include <cstdint>
#include <vector>

namespace libdpm::comm {

/// Some of a communicator's members. It is stored as ranges, so a whole job costs the same whatever its size.
class MemberSet {
 public:
  /// From `first` up to `end`, which is not in it.
  struct Range {
    std::int32_t first = 0;
    std::int32_t end = 0;

    int size() const { return end - first; }
    bool operator==(const Range&) const = default;
    void serialize(auto& archive) { archive(first, end); }
  };

  void add(Range range);

  bool empty() const { return ranges_.empty(); }
  bool contains(int member) const { return first_absent_from(member) != member; }
  bool includes(Range range) const { return first_absent_from(range.first) >= range.end; }
  bool includes(const MemberSet& other) const;
  /// The lowest number from `member` on that is not in the set.
  int first_absent_from(int member) const;

  MemberSet intersection(const MemberSet& other) const;
  MemberSet without(const MemberSet& other) const;

  /// In ascending order, and as few as possible.
  const std::vector<Range>& ranges() const { return ranges_; }

  bool operator==(const MemberSet&) const = default;
  void serialize(auto& archive) { archive(ranges_); }

 private:
  std::vector<Range> ranges_;
};

}  // namespace libdpm::comm
