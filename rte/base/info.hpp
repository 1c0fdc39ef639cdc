#pragma once

#include <map>
#include <string>

namespace libdpm {

/// The keys and values of an MPI_Info, copied out of the host.
using Info = std::map<std::string, std::string, std::less<>>;

}  // namespace libdpm
