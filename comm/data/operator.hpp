#pragma once

#include <mpi.h>

#include <cstddef>
#include <optional>

#include "comm/data/element.hpp"

namespace libdpm::comm {

/// The predefined operations, in numbers of our own, which can travel. New ones go at the end.
enum class Operator : std::uint8_t {
  max,
  min,
  sum,
  product,
  logical_and,
  logical_or,
  logical_xor,
  bit_and,
  bit_or,
  bit_xor,
  max_location,
  min_location,
  replace,
  no_op,
};

/// Nothing for an operation of the user's, or for MPI_OP_NULL.
std::optional<Operator> operator_of(MPI_Op op);

/// As the standard spells it.
const char* name_of(Operator operation);

/// result = left op right, over `size` bytes of elements that are packed as in a message and need not be aligned.
/// The result may be one of the operands, but overlaps them in no other way.
using Kernel = void (*)(const std::byte* left, const std::byte* right, std::byte* result, std::size_t size);

/// Null if the operation is not defined for the element. Operator::replace yields the right operand, and
/// Operator::no_op the left.
Kernel kernel_for(Operator operation, Element element);
/// Null also for an operation that is not predefined.
Kernel kernel_for(MPI_Op op, Element element);

}  // namespace libdpm::comm
