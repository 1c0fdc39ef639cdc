#include "rte/net/address.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "rte/base/descriptor.hpp"
#include "rte/base/error.hpp"

namespace libdpm::rte {
namespace {

std::string describe_host() {
  std::string description(36, '\0');
  const Descriptor boot_id(::open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  if (!boot_id || ::read(boot_id.get(), description.data(), description.size()) < 0) {
    fail_system(Failure::other, "read the kernel's boot id");
  }
  for (const char* link : {"/proc/self/ns/net", "/proc/self/ns/pid", "/proc/self/ns/ipc"}) {
    struct stat name_space {};
    ::stat(link, &name_space);  // absent where the kernel has no such namespaces, so all share one
    description += fmt::format(" {}", name_space.st_ino);
  }
  return description + fmt::format(" {}", geteuid());
}

/// FNV-1a. std::hash may differ between two builds that meet.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

}  // namespace

HostId this_host() {
  static const HostId host{stable_hash(describe_host())};
  return host;
}

std::string Address::socket_name() const { return fmt::format("dpm/{:016x}", id); }

}  // namespace libdpm::rte
