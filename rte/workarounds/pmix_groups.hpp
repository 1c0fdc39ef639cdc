#pragma once

#include <pmix_common.h>

namespace libdpm::rte {

/// What the server's upcall returns for the end of a group. OpenPMIx 5.0.8 asks a second time, and frees the request
/// twice, if that is answered by callback.
inline constexpr pmix_status_t answer_to_group_destruct = PMIX_OPERATION_SUCCEEDED;

}  // namespace libdpm::rte
