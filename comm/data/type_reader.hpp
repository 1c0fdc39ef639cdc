#pragma once

#include "comm/data/layout.hpp"

namespace libdpm::comm {

/// How deeply constructors may nest. Reading and packing recurse that far; real programs stay below ten.
constexpr int max_type_depth = 1000;

/// Asks the native MPI how a valid type was constructed, down to the predefined types.
std::shared_ptr<Layout> read_type(MPI_Datatype type);

}  // namespace libdpm::comm
