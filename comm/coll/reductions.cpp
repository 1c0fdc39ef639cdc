// From a reduction's arguments to its algorithm, on either kind of communicator.

#include "comm/coll/reducer.hpp"

namespace libdpm::comm {
namespace {

/// What the caller's group has combined, on its rank 0.
Buffer reduce_to_leader(const Reducer& reducer) {
  if (reducer.shape.size == 1 || reducer.input.size() == 0) return reducer.input;
  Buffer result = reducer.schedule.scratch(reducer.shape.rank == 0 ? reducer.input.size() : 0);
  add_reduce(reducer.ranks, reducer.input, result, 0);
  return result;
}

/// Has `add` build the schedule, unless there is nothing to combine.
Schedule plan_reduction(Shape shape, const Operands& operands, auto add) {
  Schedule schedule;
  if (shape.is_inter() || operands.send.size() > 0) add(Reducer(schedule, shape, operands));
  return schedule;
}

Schedule reduce_scatter(Shape shape, const Operands& operands, const Partition& shares) {
  return plan_reduction(shape, operands, [&](const Reducer& reducer) {
    if (reducer.is_unattended()) return unattended::reduce_scatter(reducer, shares);
    if (shape.is_inter()) {
      const Buffer theirs = reducer.schedule.scratch(shape.rank == 0 ? reducer.input.size() : 0);
      reducer.ranks.swap_between_leaders(reduce_to_leader(reducer), theirs);
      return add_scatter(reducer.ranks, theirs, operands.receive, shares, 0);
    }
    const Buffer result = shape.rank == 0 ? reducer.output() : reducer.separate_output();
    add_reduce_scatter(reducer.ranks, reducer.input, result, shares);
    reducer.deliver(result);
  });
}

Schedule scan(Shape shape, const Operands& operands, Scan kind) {
  return plan_reduction(shape, operands, [&](const Reducer& reducer) {
    if (reducer.is_unattended()) return unattended::scan(reducer, kind);
    const Buffer result = kind == Scan::inclusive || shape.rank > 0 ? reducer.output() : Buffer();
    add_scan(reducer.ranks, reducer.input, result, kind);
    reducer.deliver(result);
  });
}

}  // namespace

Schedule reduce(Shape shape, const Operands& operands, int root) {
  if (root == MPI_PROC_NULL) return {};
  return plan_reduction(shape, operands, [&](const Reducer& reducer) {
    if (reducer.is_unattended()) return unattended::reduce(reducer, root);
    if (root == MPI_ROOT) return reducer.ranks.receive_across(0, operands.receive);
    if (shape.is_inter()) {
      const Buffer ours = reduce_to_leader(reducer);
      if (shape.rank == 0) reducer.ranks.send_across(root, ours);
      return;
    }
    const Buffer result = shape.rank == root ? reducer.output() : Buffer();
    add_reduce(reducer.ranks, reducer.input, result, root);
    reducer.deliver(result);
  });
}

Schedule allreduce(Shape shape, const Operands& operands) {
  return plan_reduction(shape, operands, [&](const Reducer& reducer) {
    if (reducer.is_unattended()) return unattended::allreduce(reducer);
    if (shape.is_inter()) {
      reducer.ranks.swap_between_leaders(reduce_to_leader(reducer), operands.receive);
      return add_bcast(reducer.ranks, operands.receive, 0);
    }
    const Buffer result = reducer.output();
    add_allreduce(reducer.ranks, reducer.input, result);
    reducer.deliver(result);
  });
}

Schedule reduce_scatter_block(Shape shape, const Operands& operands) {
  return reduce_scatter(shape, operands, Partition(operands.send.size(), shape.size));
}

Schedule reduce_scatter(Shape shape, const Operands& operands, std::span<const std::size_t> sizes) {
  return reduce_scatter(shape, operands, Partition(shape.size, [&](int rank) { return sizes[rank]; }));
}

Schedule scan(Shape shape, const Operands& operands) { return scan(shape, operands, Scan::inclusive); }
Schedule exscan(Shape shape, const Operands& operands) { return scan(shape, operands, Scan::exclusive); }

}  // namespace libdpm::comm
