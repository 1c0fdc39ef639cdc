#pragma once

#include <span>

#include "model.hpp"

namespace simulation {

/// Prints each collective's time in the model beside its lower bound, at those sizes. Without any, it takes a small and
/// a large one, and returns whether all are within twice their bounds.
bool compare_with_bounds(const Machine& machine, std::span<const std::size_t> sizes);

}  // namespace simulation
