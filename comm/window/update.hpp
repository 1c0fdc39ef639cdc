#pragma once

// What all the accumulate calls and compare-and-swap do to a target's elements.

#include "comm/data/operator.hpp"
#include "comm/window/place.hpp"

namespace libdpm::comm::rma {

/// No portion of an update is larger, so that it can be staged on the stack.
inline constexpr std::size_t largest_update = 8192;

/// It travels as it lies in memory.
struct Change {
  Operator operation = Operator::no_op;
  Element element = Element::mixed;
  /// Compare-and-swap. Its operand is the new value and then the expected one.
  bool is_conditional = false;

  /// Whether `values` may differ afterwards.
  bool apply(std::span<std::byte> values, const std::byte* operand) const;

  /// For a portion in this process, which the caller keeps other updates away from. `result` gets the old values,
  /// unless it is empty.
  void apply(const Portion& portion, const std::byte* operand, const Buffer& result) const;
};

struct Update {
  Change change;
  /// The unit of atomicity.
  std::size_t element_size = 1;
  /// Either may be empty.
  Buffer operand;
  Buffer result;

  Buffer operand_for(const Portion& portion) const {
    return change.is_conditional || operand.size() == 0 ? operand : portion.of(operand);
  }
  Buffer result_for(const Portion& portion) const { return result.size() == 0 ? result : portion.of(result); }
};

}  // namespace libdpm::comm::rma
