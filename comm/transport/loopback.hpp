#pragma once

#include "comm/transport/progress_lock.hpp"
#include "comm/transport/transport.hpp"

namespace libdpm::comm {

/// A process's link to itself. It takes a payload of any size, and delivers it before the lock is released.
LinkPtr open_loopback(ProgressLock& progress_lock);

}  // namespace libdpm::comm
