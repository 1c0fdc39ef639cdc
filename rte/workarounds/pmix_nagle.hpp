#pragma once

#include <string_view>

namespace libdpm::rte {

/// OpenPMIx 4.2 leaves Nagle's algorithm on, so a message that follows an unanswered one waits 40 ms. This turns it off
/// on this process's socket at either end of a server's address, which is the value of pmix_uri_variable. A listening
/// socket passes that on to the connections that it accepts.
void hasten_pmix_socket(std::string_view uri);

inline constexpr const char* pmix_uri_variable = "PMIX_SERVER_URI4";

}  // namespace libdpm::rte
