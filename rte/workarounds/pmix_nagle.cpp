#include "rte/workarounds/pmix_nagle.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

/// OpenPMIx does not tell which descriptor it uses, but it is among a process's first.
constexpr int descriptors_searched = 64;

bool has_port(int socket, decltype(&getsockname) read_address, std::uint16_t port) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  return read_address(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0 && address.sin_family == AF_INET &&
         ntohs(address.sin_port) == port;
}

}  // namespace

void hasten_pmix_socket(std::string_view uri) {
  const auto port = parse_integer<std::uint16_t>(uri.substr(uri.rfind(':') + 1));
  if (!port) return;
  for (int socket = 0; socket < descriptors_searched; ++socket) {
    if (!has_port(socket, getsockname, *port) && !has_port(socket, getpeername, *port)) continue;
    const int on = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return;
  }
}

}  // namespace libdpm::rte
