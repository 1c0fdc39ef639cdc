#pragma once

#include "comm/coll/stages.hpp"

namespace libdpm::comm {

/// A reduction's schedule in the making. Operations work on contiguous operands, so other buffers go through scratch
/// memory.
class Reducer {
 public:
  Reducer(Schedule& schedule, Shape shape, const Operands& operands)
      : schedule(schedule),
        shape(shape),
        ranks(schedule, shape, operands.commutes || !operands.reduction.is_users()),
        operands(operands),
        input(operands.send.is_contiguous() ? operands.send : schedule.scratch(operands.send.size())) {
    schedule.reduce_with(operands.reduction);
    schedule.copy(operands.send, input);
  }

  /// Where to compute the caller's result, and then how it gets to the caller.
  Buffer output() const {
    return operands.receive.is_contiguous() ? operands.receive : schedule.scratch(operands.receive.size());
  }
  /// For a result that would, in place, land on input that is still needed.
  Buffer separate_output() const {
    return input.data() == operands.receive.data() ? schedule.scratch(operands.receive.size()) : output();
  }
  void deliver(const Buffer& result) const { schedule.copy(result, operands.receive); }

  /// No rank may wait for another to apply the operation: see Attendance.
  bool is_unattended() const {
    return operands.reduction.is_users() && operands.attendance == Attendance::at_completion;
  }

  Schedule& schedule;
  const Shape shape;
  const ScheduleBuilder ranks;
  const Operands& operands;
  /// The caller's operand.
  const Buffer input;
};

/// Each rank combines all the operands of its own result.
namespace unattended {

void reduce(const Reducer& reducer, int root);
void allreduce(const Reducer& reducer);
void reduce_scatter(const Reducer& reducer, const Partition& shares);
void scan(const Reducer& reducer, Scan kind);

}  // namespace unattended
}  // namespace libdpm::comm
