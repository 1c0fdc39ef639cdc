#pragma once

#include <new>
#include <optional>

#include "rte/base/memory.hpp"

namespace libdpm::comm {

/// Why a rank cannot go through with a collective call. It still takes part, and then all fail together.
using Problem = std::optional<Error>;

/// The Error that `work` throws, or its want of memory.
Problem problem_of(auto&& work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

}  // namespace libdpm::comm
