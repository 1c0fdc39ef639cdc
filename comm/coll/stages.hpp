#pragma once

// Collectives as stages of a larger one. Each adds the caller's part among a builder's ranks, with the algorithm that
// the table selects unless its name says another. What is added next waits for it.

#include "comm/coll/schedule_builder.hpp"

namespace libdpm::comm {

void add_bcast(const ScheduleBuilder& ranks, const Buffer& data, int root);

// Only the root has `all`, but every rank knows its blocks.
void add_gather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks, int root);
void add_scatter(const ScheduleBuilder& ranks, const Buffer& all, const Buffer& own, const Partition& blocks, int root);
void add_allgather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks);

void add_linear_gather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks,
                       int root);
void add_linear_scatter(const ScheduleBuilder& ranks, const Buffer& all, const Buffer& own, const Partition& blocks,
                        int root);
void add_linear_allgather(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& all, const Partition& blocks);

// In these two, the caller's block is already in its place. A rank that `has_all` is sent nothing.
void add_ring_allgather(const ScheduleBuilder& ranks, const Buffer& all, const Partition& blocks);
void add_bruck_allgather(const ScheduleBuilder& ranks, const Buffer& all, const Partition& blocks, int has_all = -1);

// The reductions take contiguous buffers that are not empty. `result` is `input` or lies apart from it, and is ignored
// on a rank that gets none.
void add_reduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, int root);
void add_allreduce(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result);

enum class Scan { inclusive, exclusive };
void add_scan(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result, Scan kind);

// Here `result` is the caller's share of `input`, or lies apart from it.
void add_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                        const Partition& shares);
/// It has one round, and applies the operation only after that.
void add_pairwise_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                                 const Partition& shares);
void add_ring_reduce_scatter(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& result,
                             const Partition& shares);

// Whole collectives, on either kind of communicator.
void add_gather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive, int root);
void add_allgather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive);

/// Cuts an operand between its items.
inline Partition even_shares(const ScheduleBuilder& ranks, std::size_t size, int count) {
  return {size, count, ranks.schedule.reduction().item_size()};
}

}  // namespace libdpm::comm
