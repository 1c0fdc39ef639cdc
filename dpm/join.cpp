#include <sys/socket.h>

#include <array>

#include "dpm/connect.hpp"
#include "dpm/port_name.hpp"
#include "dpm/runtime.hpp"
#include "rte/base/settings.hpp"

namespace libdpm::dpm {
namespace {

/// A port's name, or nothing from an end that cannot join. Its size is fixed so that no byte of the program's is read.
using Record = std::array<char, longest_port_name + 1>;

/// Sends one record and receives one, without changing the socket's mode.
Record swap_records(comm::ProgressEngine* engine, int socket, const Record& ours) {
  const Seconds timeout = rte::settings::timeout.seconds();
  const Deadline deadline = deadline_after(timeout);
  Record theirs{};
  std::size_t sent = 0;
  std::size_t received = 0;
  const auto moved = [](ssize_t size) -> std::size_t {
    if (size == 0) fail(Failure::other, "the other end has closed the socket");
    if (size < 0 && errno != EAGAIN && errno != EINTR) {
      fail_system(errno == EBADF || errno == ENOTSOCK ? Failure::argument : Failure::other, "use the socket");
    }
    return std::max<ssize_t>(size, 0);
  };
  comm::wait_until(
      engine,
      [&] {
        if (sent < ours.size())
          sent += moved(::send(socket, &ours[sent], ours.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL));
        if (received < theirs.size()) {
          received += moved(::recv(socket, &theirs[received], theirs.size() - received, MSG_DONTWAIT));
        }
        if (sent == ours.size() && received == theirs.size()) return true;
        if (Clock::now() < deadline) return false;
        fail(Failure::other, "the other end did not join within {} s", timeout.count());
      },
      comm::Expecting::processes);
  theirs.back() = '\0';
  return theirs;
}

}  // namespace

comm::CommunicatorPtr join(Runtime* runtime, int socket, comm::Problem problem) {
  std::optional<OpenPort> port;
  Record ours{};
  try {
    if (problem) throw Error(*problem);
    port.emplace(runtime->ports).name().copy(ours.data(), longest_port_name);
  } catch (const Error& error) {
    problem = error;
  }
  const std::string theirs = swap_records(runtime != nullptr ? &runtime->engine : nullptr, socket, ours).data();
  if (problem) throw Error(*problem);
  if (theirs.empty()) fail(Failure::other, "the other end cannot join");

  const bool accepts = port->name() < theirs;
  const PortCall call{.role = accepts ? Role::accept : Role::connect,
                      .port = accepts ? port->name() : theirs,
                      .info = {{"timeout", rte::settings::timeout.text()}}};
  return meet_at_port(runtime->ports, comm::side_of_one(runtime->engine), call)
      .finish(runtime->engine, comm::Expecting::processes);
}

}  // namespace libdpm::dpm
