#pragma once

#include <string>
#include <string_view>

#include "comm/engine/progress_engine.hpp"
#include "rte/base/info.hpp"

namespace libdpm::dpm {

void publish_name(std::string_view service, std::string_view port, const Info& info);
void unpublish_name(std::string_view service, std::string_view port, const Info& info);

/// Waits for the name only if the `timeout` key says how long. The engine may be null.
std::string lookup_name(comm::ProgressEngine* engine, std::string_view service, const Info& info);

/// Unpublishes this process's names, except the persistent ones.
void release_names();

}  // namespace libdpm::dpm
