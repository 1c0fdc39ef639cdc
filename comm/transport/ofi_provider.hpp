#pragma once

#include "comm/transport/ofi.hpp"

namespace libdpm::comm {

/// The provider and the network card for this process, with reliable datagrams and RMA. One that is no better than the
/// link, or than UCX, is taken only under DPM_TRANSPORT=ofi. Throws an Error if there is none.
OfiPtr<fi_info> choose_ofi_provider();

}  // namespace libdpm::comm
