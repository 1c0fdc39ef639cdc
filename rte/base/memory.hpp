#pragma once

#include "rte/base/error.hpp"

namespace libdpm {

/// What a std::bad_alloc becomes: an Error that names the limit on this process's memory. It first frees what
/// set_memory_aside() took, since reporting a shortage needs a little memory too. Any thread may call it.
Error out_of_memory();

/// Takes 64 KiB from the heap, or as much of that as is missing and can be had.
void set_memory_aside() noexcept;

}  // namespace libdpm
