#pragma once

#include "comm/engine/member_set.hpp"

namespace libdpm::comm {

/// The members of one communicator that this process knows to have failed or finalized.
class EndedMembers {
 public:
  /// None of them has been added before.
  void add(MemberSet::Range members, bool have_failed);

  /// The program has taken note of the first `count` failed members, or of all if there are fewer. Gives how many it
  /// has taken note of so far.
  int acknowledge(int count);

  const MemberSet& all() const { return all_; }
  const MemberSet& failed() const { return failed_; }
  const MemberSet& acknowledged() const { return acknowledged_; }
  /// In the order in which they became known.
  const std::vector<MemberSet::Range>& failures() const { return failures_; }

 private:
  MemberSet all_;
  MemberSet failed_;
  MemberSet acknowledged_;
  std::vector<MemberSet::Range> failures_;
  int acknowledged_count_ = 0;
};

}  // namespace libdpm::comm
