#pragma once

#include <optional>

#include "rte/base/clock.hpp"
#include "rte/base/info.hpp"

namespace libdpm::dpm {

/// The `timeout` key. Throws Error(Failure::info_value) if it is not a number of seconds.
std::optional<Seconds> timeout_in(const Info& info);

}  // namespace libdpm::dpm
