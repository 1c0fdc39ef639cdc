#include "rte/net/silence.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <utility>

namespace libdpm::rte {
namespace {

std::optional<tcp_info> state_of(int socket) {
  tcp_info state{};
  socklen_t size = sizeof state;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &size) != 0) return {};
  return state;
}

}  // namespace

bool leave_silence_to_meter(int socket) {
  constexpr int no_timeout = 0;
  constexpr int most_probes = 127;
  return setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &no_timeout, sizeof no_timeout) == 0 &&
         setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &most_probes, sizeof most_probes) == 0;
}

std::optional<SilenceMeter> SilenceMeter::of(int socket) {
  return state_of(socket) ? std::optional(SilenceMeter(socket)) : std::nullopt;
}

Seconds SilenceMeter::look() {
  const tcp_info state = state_of(socket_).value_or(tcp_info());
  const Clock::time_point now = Clock::now();
  // The count includes the other kernel's own keep-alive probes, which go on while our window probes back off.
  if (std::exchange(segments_, state.tcpi_segs_in) != state.tcpi_segs_in) last_heard_ = now;
  const bool is_owed = state.tcpi_probes > 0 || state.tcpi_unacked > 0;
  return std::exchange(was_owed_, is_owed) && is_owed ? Seconds(now - last_heard_) : Seconds();
}

}  // namespace libdpm::rte
