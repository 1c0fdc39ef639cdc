#pragma once

// Communication as steps of a Task. Several steps may share one Scope, as long as every rank takes them in one order.

#include <optional>
#include <vector>

#include "comm/coll/algorithms.hpp"
#include "comm/run/collective.hpp"
#include "comm/run/task.hpp"

namespace libdpm::comm {

Task<Done> run(Schedule schedule, Scope scope);

/// Gives every rank the root's bytes, whose number only the root knows.
Task<Bytes> broadcast(Shape shape, Scope scope, int root, Bytes content);

/// Throws, on every rank, the problem of the lowest rank that has one.
Task<Done> agree(Shape shape, Scope scope, std::optional<Error> problem);

/// Waits for a native request.
Task<Done> native_request(MPI_Request request);

template <class Value>
Buffer buffer_over(const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return {&value, sizeof value};
}

/// Blocks until it has every rank's value.
template <class Value>
std::vector<Value> gather_from_all(Shape shape, const Scope& scope, const Value& own) {
  std::vector<Value> all(shape.size);
  perform(allgather(shape, buffer_over(own), Buffer(all.data(), all.size() * sizeof own)), scope);
  return all;
}

/// Combines the bytes that every rank has in `data`, with a bitwise or.
Schedule or_together(Shape shape, const Buffer& data);

}  // namespace libdpm::comm
