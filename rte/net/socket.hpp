#pragma once

// Every socket made here is nonblocking and closed on exec. Failures are thrown as Errors.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rte/base/clock.hpp"
#include "rte/base/descriptor.hpp"
#include "rte/base/error.hpp"

namespace libdpm::rte {

/// The Error for a socket that this process lacks the descriptors or the memory to open.
struct Shortage : Error {
  using Error::Error;
};

/// Whether this many more could be opened.
bool has_spare_descriptors(int count);

/// Listens on a Unix socket in the abstract namespace, which leaves no file. Empty if the name is taken.
Descriptor listen_locally(std::string_view name);

/// Empty if nobody listens on that name.
Descriptor connect_locally(std::string_view name);
/// The same, but it gives nothing while the listener's queue is full.
std::optional<Descriptor> try_connect_locally(std::string_view name);

/// Whether the other end of a Unix socket runs as this user. Abstract sockets have no permissions of their own.
bool is_same_user(int socket);

/// Listens on one numeric address, or on all if that is empty. Port 0 stands for any that is free.
Descriptor listen_on_tcp(const std::string& ip, std::uint16_t port = 0);
std::uint16_t tcp_port_of(int socket);

/// Starts to connect to a numeric address. The socket turns writable when connect_error() has the outcome.
Descriptor start_tcp_connect(const std::string& ip, std::uint16_t port);
int connect_error(int socket);

/// Has the kernel break a TCP connection whose other host stays silent this long. That host's kernel answers the
/// probes, so a busy process is never taken for dead. Does nothing to a Unix socket.
void break_on_silence(int socket, Seconds silence);

struct Interface {
  std::string name;
  std::string ip;
};

/// The addresses of the interfaces that DPM_INTERFACE names, or else of all that are up, with loopback only if there
/// is no other. IPv4 comes first.
std::vector<Interface> chosen_interfaces();

}  // namespace libdpm::rte
