#pragma once

#include <string_view>

#include "comm/construct/derive.hpp"

namespace libdpm::comm {

/// MPI_Comm_create_from_group: collective over a group, which has this process in it and no communicator yet.
/// A member of another job came into the group from a communicator, with its address. One of this job may not have, so
/// those have called exchange_addresses().
CommunicatorPtr create_from_group(ProgressEngine& engine, const Group& group, std::string_view tag,
                                  const Problem& problem);

}  // namespace libdpm::comm
