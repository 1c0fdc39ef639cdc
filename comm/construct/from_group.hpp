#pragma once

#include <string_view>

#include "comm/construct/derive.hpp"

namespace libdpm::comm {

/// MPI_Comm_create_from_group: collective over a group, which has this process in it and no communicator yet.
/// `neighbours` is a communicator of the host's with the group's members in this job.
CommunicatorPtr create_from_group(const Group& group, std::string_view tag, MPI_Comm neighbours,
                                  const Problem& problem);

}  // namespace libdpm::comm
