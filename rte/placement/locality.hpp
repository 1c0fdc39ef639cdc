#pragma once

// Where on its host the calling thread is bound. The library does not load hwloc, so this asks the kernel.

#include <optional>
#include <string>
#include <string_view>

#include "rte/job/layout.hpp"

namespace libdpm::rte {

/// Names the one object of that level within which the thread must run, by its first processor. Nothing if it may run
/// in several, or the machine has no such level. `system` is where sysfs describes the processors.
std::optional<int> enclosing_object(Level level, const std::string& system = "/sys/devices/system");

/// The level that an hwloc type names, such as "NUMANode" or "hwloc://L3Cache", in any letter case.
std::optional<Level> level_of_hardware(std::string_view type);
std::string_view hardware_type_of(Level level);

}  // namespace libdpm::rte
