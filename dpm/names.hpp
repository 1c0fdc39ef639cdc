#pragma once

#include <string>
#include <string_view>

#include "rte/base/info.hpp"

namespace libdpm::dpm {

void publish_name(std::string_view service, std::string_view port, const Info& info);
void unpublish_name(std::string_view service, std::string_view port, const Info& info);

/// Waits for the name only if the `timeout` key says how long.
std::string lookup_name(std::string_view service, const Info& info);

/// Unpublishes this process's names, except the persistent ones.
void release_names();

}  // namespace libdpm::dpm
