#pragma once

// Communication as steps of a Task. Several steps may share one Scope, as long as every rank takes them in one order.

#include <optional>

#include "comm/coll/algorithms.hpp"
#include "comm/run/collective.hpp"
#include "comm/run/task.hpp"

namespace libdpm::comm {

Task<Done> run(Schedule schedule, Scope scope);

/// Gives every rank the root's bytes, whose number only the root knows.
Task<Bytes> broadcast(Shape shape, Scope scope, int root, Bytes content);

/// Throws, on every rank, the problem of the lowest rank that has one.
Task<Done> agree(Shape shape, Scope scope, std::optional<Error> problem);

/// Waits for a request of the host's.
Task<Done> host_request(MPI_Request request);

template <class Value>
Buffer buffer_over(const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return {&value, sizeof value};
}

/// Combines the bytes that every rank has in `data`, with a bitwise or.
Schedule or_together(Shape shape, const Buffer& data);

}  // namespace libdpm::comm
