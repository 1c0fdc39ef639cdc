#pragma once

#include <deque>
#include <vector>

namespace libdpm::comm::rma {

/// The lock on one rank's memory, for origins that ask by message, as an engine without I/O.
class LockQueue {
 public:
  struct Claim {
    int origin = 0;
    /// The tag of the answer.
    int ticket = 0;
    bool is_exclusive = false;
    /// Claims wait in order, so that readers cannot starve a writer. But an origin that holds other locks waits only
    /// for holders: two such readers, each behind a writer that waits for the other, would wait for ever.
    bool may_overtake = false;
  };

  /// Each gives the claims that it grants.
  std::vector<Claim> claim(const Claim& claim);
  std::vector<Claim> release();

 private:
  std::vector<Claim> grant();

  int holders_ = 0;
  bool is_exclusive_ = false;
  std::deque<Claim> waiting_;
};

}  // namespace libdpm::comm::rma
