#pragma once

#include <optional>

#include "rte/base/error.hpp"

namespace libdpm::comm {

/// Why a rank cannot go through with a collective call. It still takes part, and then all fail together.
using Problem = std::optional<Error>;

/// The Error that `work` throws.
Problem problem_of(auto&& work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace libdpm::comm
