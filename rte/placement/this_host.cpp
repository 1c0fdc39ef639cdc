#include <arpa/inet.h>
#include <ifaddrs.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>
#include <set>

#include "rte/base/text.hpp"
#include "rte/placement/hosts.hpp"

namespace libdpm::rte {
namespace {

utsname system_facts() {
  utsname facts{};
  ::uname(&facts);
  return facts;
}

std::string_view without_domain(std::string_view name) { return name.substr(0, name.find('.')); }

std::set<std::string, std::less<>> own_names() {
  const std::string name = lower_case(this_host_name());
  std::set<std::string, std::less<>> names{"localhost", "localhost.localdomain", "127.0.0.1", name};
  names.emplace(without_domain(name));
  // Slurm's name for a node need not be its host name.
  if (const char* node = std::getenv("SLURMD_NODENAME")) names.insert(lower_case(node));

  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return names;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    names.emplace(::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(),
                              text.size()));
  }
  ::freeifaddrs(interfaces);
  return names;
}

}  // namespace

std::string this_host_name() { return system_facts().nodename; }

bool is_this_host(std::string_view name) {
  static const std::string own = lower_case(this_host_name());
  const std::string lowered = lower_case(name);
  if (lowered == own || without_domain(lowered) == own) return true;
  static const auto names = own_names();
  return names.contains(lowered);
}

std::string host_identity(std::string_view name) { return is_this_host(name) ? "localhost" : lower_case(name); }

std::string this_architecture() { return system_facts().machine; }

bool has_architecture(std::string_view wanted) {
  std::string machine = lower_case(wanted == "x86-64" ? "x86_64" : wanted.substr(0, wanted.find('-')));
  if (machine == "amd64") machine = "x86_64";
  if (machine == "arm64") machine = "aarch64";
  if (machine == "ppc64el") machine = "ppc64le";
  return machine == this_architecture();
}

}  // namespace libdpm::rte
