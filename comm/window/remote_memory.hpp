#pragma once

#include <sys/types.h>

#include "comm/window/place.hpp"

namespace libdpm::comm::rma {

/// Another process on this host, whose memory the kernel copies from and to (cross-memory attach).
struct RemoteMemory {
  /// The kernel takes up to 1,024 extents and 2 GiB in a call.
  static constexpr PortionLimits limits{.size = 1 << 30, .extents = 1024};

  /// Each throws if the process is gone, if it has no such memory, or if the system forbids this.
  void read(const Portion& portion, std::byte* out) const;
  void write(const Portion& portion, const std::byte* in) const;

  void read(const Extent& extent, void* out) const {
    read({{&extent, 1}, 0, extent.size}, static_cast<std::byte*>(out));
  }

  int rank = 0;
  pid_t process = 0;
};

}  // namespace libdpm::comm::rma
