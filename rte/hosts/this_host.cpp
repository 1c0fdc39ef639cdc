#include <arpa/inet.h>
#include <ifaddrs.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>
#include <set>

#include "rte/base/text.hpp"
#include "rte/hosts/hosts.hpp"

namespace libdpm::rte {
namespace {

utsname system_facts() {
  utsname facts{};
  ::uname(&facts);
  return facts;
}

std::string_view without_domain(std::string_view name) { return name.substr(0, name.find('.')); }

std::string address_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(family, address, text.data(), text.size());
}

/// One spelling for all of a name's, or of an IPv6 address's.
std::string normal_form(std::string_view name) {
  std::string lowered = lower_case(name);
  in6_addr address{};
  return ::inet_pton(AF_INET6, lowered.c_str(), &address) == 1 ? address_text(AF_INET6, &address) : lowered;
}

bool is_loopback(std::string_view name) {
  return name == "localhost" || name == "localhost.localdomain" || name == "127.0.0.1" || name == "::1";
}

std::set<std::string, std::less<>> own_names() {
  const std::string name = lower_case(this_host_name());
  std::set<std::string, std::less<>> names{name};
  names.emplace(without_domain(name));
  // Slurm's name for a node need not be its host name.
  if (const char* node = std::getenv("SLURMD_NODENAME")) names.insert(lower_case(node));

  ifaddrs* interfaces = nullptr;
  if (::getifaddrs(&interfaces) != 0) return names;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address != nullptr && address->sa_family == AF_INET) {
      names.insert(address_text(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr));
    } else if (address != nullptr && address->sa_family == AF_INET6) {
      names.insert(address_text(AF_INET6, &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr));
    }
  }
  ::freeifaddrs(interfaces);
  return names;
}

}  // namespace

std::string this_host_name() { return system_facts().nodename; }

bool is_this_host(std::string_view name) {
  static const std::string own = lower_case(this_host_name());
  const std::string lowered = normal_form(name);
  if (is_loopback(lowered) || lowered == own || without_domain(lowered) == own) return true;
  static const auto names = own_names();
  return names.contains(lowered);
}

std::string host_identity(std::string_view name) { return is_this_host(name) ? "localhost" : normal_form(name); }

std::string portable_name(std::string_view name) {
  return is_loopback(normal_form(name)) ? this_host_name() : std::string(name);
}

bool is_ipv6_address(std::string_view name) {
  in6_addr address{};
  return name.find('\0') == std::string_view::npos && ::inet_pton(AF_INET6, std::string(name).c_str(), &address) == 1;
}

std::string this_architecture() { return system_facts().machine; }

bool has_architecture(std::string_view wanted) {
  std::string machine = lower_case(wanted == "x86-64" ? "x86_64" : wanted.substr(0, wanted.find('-')));
  if (machine == "amd64") machine = "x86_64";
  if (machine == "arm64") machine = "aarch64";
  if (machine == "ppc64el") machine = "ppc64le";
  return machine == this_architecture();
}

}  // namespace libdpm::rte
