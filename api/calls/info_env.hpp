#pragma once

#include "rte/base/info.hpp"

namespace libdpm::api {

/// From now on, MPI_INFO_ENV reads as if it had these keys too.
void extend_info_env(const Info& keys);
void restore_info_env();

}  // namespace libdpm::api
