#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>

namespace libdpm::rte {

/// The soft limit on this process's open descriptors.
inline std::uint64_t descriptor_limit() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur;
}

/// Sets it, as far as the hard limit allows.
inline void set_descriptor_limit(std::uint64_t limit) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = std::min<rlim_t>(limit, descriptors.rlim_max);
  setrlimit(RLIMIT_NOFILE, &descriptors);
}

inline void raise_descriptor_limit() { set_descriptor_limit(RLIM_INFINITY); }

}  // namespace libdpm::rte
