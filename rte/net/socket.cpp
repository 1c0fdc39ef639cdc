#include "rte/net/socket.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <memory>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

struct SocketAddress {
  union {
    sockaddr_storage storage{};
    sockaddr any;
    sockaddr_un local;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  socklen_t size = sizeof storage;
};

SocketAddress local_address(std::string_view name) {
  SocketAddress address;
  address.local.sun_family = AF_UNIX;
  const std::size_t length = name.copy(address.local.sun_path + 1, sizeof address.local.sun_path - 1);
  address.size = offsetof(sockaddr_un, sun_path) + 1 + length;
  return address;
}

SocketAddress tcp_address(const std::string& ip, std::uint16_t port) {
  SocketAddress address;
  if (inet_pton(AF_INET, ip.c_str(), &address.v4.sin_addr) == 1) {
    address.v4.sin_family = AF_INET;
    address.v4.sin_port = htons(port);
  } else if (inet_pton(AF_INET6, ip.c_str(), &address.v6.sin6_addr) == 1) {
    address.v6.sin6_family = AF_INET6;
    address.v6.sin6_port = htons(port);
  } else {
    fail(Failure::other, "{} is not an IP address", quote(ip));
  }
  return address;
}

Descriptor open_socket(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
    throw Shortage(Failure::other, "cannot open a socket: " + system_message(errno));
  }
  if (!socket) fail_system(Failure::other, "open a socket");
  return socket;
}

void set_option(int socket, int level, int name, int value) { setsockopt(socket, level, name, &value, sizeof value); }

bool bind_and_listen(const Descriptor& socket, const SocketAddress& address) {
  return ::bind(socket.get(), &address.any, address.size) == 0 && ::listen(socket.get(), SOMAXCONN) == 0;
}

/// Empty for an address that another host could not use.
std::string numeric_address(const sockaddr& any) {
  char text[INET6_ADDRSTRLEN] = "";
  if (any.sa_family == AF_INET) {
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in&>(any).sin_addr, text, sizeof text);
  } else if (any.sa_family == AF_INET6) {
    const in6_addr& address = reinterpret_cast<const sockaddr_in6&>(any).sin6_addr;
    if (!IN6_IS_ADDR_LINKLOCAL(&address)) inet_ntop(AF_INET6, &address, text, sizeof text);
  }
  return text;
}

std::vector<Interface> live_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_system(Failure::other, "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::vector<Interface> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family || !(entry->ifa_flags & IFF_UP)) continue;
      if (std::string ip = numeric_address(*entry->ifa_addr); !ip.empty()) found.push_back({entry->ifa_name, ip});
    }
  }
  return found;
}

}  // namespace

bool has_spare_descriptors(int count) {
  // The highest numbers are the last to be taken, so one call usually shows enough of them to be free.
  std::array<pollfd, 32> probes{};
  int spare = 0;
  for (int number = static_cast<int>(sysconf(_SC_OPEN_MAX)); number > 0 && spare < count;) {
    for (pollfd& probe : probes) probe = {.fd = --number};
    poll(probes.data(), probes.size(), 0);
    spare += static_cast<int>(std::ranges::count(probes, POLLNVAL, &pollfd::revents));
  }
  return spare >= count;
}

Descriptor listen_locally(std::string_view name) {
  Descriptor socket = open_socket(AF_UNIX);
  if (bind_and_listen(socket, local_address(name))) return socket;
  if (errno != EADDRINUSE) fail_system(Failure::other, "listen on a Unix socket");
  return {};
}

std::optional<Descriptor> try_connect_locally(std::string_view name) {
  Descriptor socket = open_socket(AF_UNIX);
  const SocketAddress address = local_address(name);
  if (::connect(socket.get(), &address.any, address.size) == 0) return socket;
  if (errno == EAGAIN) return {};
  if (errno != ECONNREFUSED) fail_system(Failure::other, "connect to a Unix socket");
  return Descriptor();
}

Descriptor connect_locally(std::string_view name) {
  std::optional<Descriptor> socket = try_connect_locally(name);
  if (!socket) fail(Failure::other, "too many connections are waiting at that socket");
  return std::move(*socket);
}

bool is_same_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

Descriptor listen_on_tcp(const std::string& ip, std::uint16_t port) {
  // One IPv6 socket serves both families, but a kernel may have been built or booted without IPv6.
  const bool has_ipv6 = ip.empty() && Descriptor(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const SocketAddress address = tcp_address(!ip.empty() ? ip : has_ipv6 ? "::" : "0.0.0.0", port);
  Descriptor socket = open_socket(address.any.sa_family);
  if (has_ipv6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  // A server that starts again finds its old connections still lingering on that port.
  if (port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  const std::string action = fmt::format("listen on {}{}", port == 0 ? "a TCP port" : fmt::format("TCP port {}", port),
                                         ip.empty() ? "" : " of " + ip);
  if (!bind_and_listen(socket, address)) fail_system(Failure::other, action);
  return socket;
}

std::uint16_t tcp_port_of(int socket) {
  SocketAddress address;
  if (getsockname(socket, &address.any, &address.size) != 0) fail_system(Failure::other, "read a socket's port");
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

Descriptor start_tcp_connect(const std::string& ip, std::uint16_t port) {
  const SocketAddress address = tcp_address(ip, port);
  Descriptor socket = open_socket(address.any.sa_family);
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  if (::connect(socket.get(), &address.any, address.size) != 0 && errno != EINPROGRESS) {
    fail(Failure::other, "{}", system_message(errno));
  }
  return socket;
}

int connect_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void break_on_silence(int socket, Seconds silence) {
  const double seconds = std::clamp(silence.count(), 1.0, 86400.0);
  const int probe_interval = std::max(1, static_cast<int>(seconds / 8));
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, probe_interval);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, probe_interval);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(seconds * 1000));
}

std::vector<Interface> chosen_interfaces() {
  std::vector<Interface> live = live_interfaces();
  const std::string wanted = settings::interfaces.text();
  std::vector<Interface> chosen;
  for (const std::string_view name : split(wanted, ',')) {
    const std::size_t before = chosen.size();
    std::copy_if(live.begin(), live.end(), std::back_inserter(chosen),
                 [&](const Interface& interface) { return interface.name == trim(name); });
    if (chosen.size() > before) continue;
    fail(Failure::other, "{} names {}, but no such interface is up with an address", settings::interfaces.name,
         quote(name));
  }
  if (!wanted.empty()) return chosen;
  std::copy_if(live.begin(), live.end(), std::back_inserter(chosen),
               [](const Interface& interface) { return interface.name != "lo"; });
  return chosen.empty() ? live : chosen;
}

}  // namespace libdpm::rte
