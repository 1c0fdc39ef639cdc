#pragma once

#include "comm/coll/schedule_builder.hpp"

namespace libdpm::comm {

/// Joins what other ranks have combined to the caller's operand, without copying that: the first to come is received
/// straight into `result`, unless the reduction is in place.
class Accumulator {
 public:
  Accumulator(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result)
      : ranks_(ranks), value_(&input), result_(result) {}

  /// The input until something has been absorbed, and then the result.
  const Buffer& value() const { return *value_; }

  /// `from` speaks for a range of ranks next to those that have been combined.
  void absorb(int from) { absorb(from, 0, result_.size()); }
  /// Only those bytes. The rest of value() is then undefined.
  void absorb(int from, std::size_t offset, std::size_t size);

 private:
  const ScheduleBuilder& ranks_;
  const Buffer* value_;
  const Buffer& result_;
  Buffer spare_;
};

/// Receives an operand from every other rank, in one round with the transfers just added, and combines them with `own`.
/// `result` is `own` or lies apart from it.
void combine_from_all(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& result);

}  // namespace libdpm::comm
