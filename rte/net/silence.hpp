#pragma once

// Telling a host that has vanished from a process that does not read.
//
// break_on_silence() has the kernel do that, but it also breaks a connection whose peer leaves its window shut, as a
// stopped process does. That suits control messages, which the peer's kernel always has room for. A socket that carries
// bulk data needs a SilenceMeter instead.

#include <cstdint>
#include <optional>

#include "rte/base/clock.hpp"

namespace libdpm::rte {

/// Keeps the probes of break_on_silence(), and stops the kernel from judging them. False unless the socket is TCP.
bool leave_silence_to_meter(int socket);

class SilenceMeter {
 public:
  /// Nothing unless the socket is TCP. It must outlive the meter.
  static std::optional<SilenceMeter> of(int socket);

  /// How long the other host has sent nothing, if it has owed an answer at this look and the last. Otherwise zero.
  Seconds look();

 private:
  explicit SilenceMeter(int socket) : socket_(socket) {}

  int socket_;
  std::uint32_t segments_ = 0;
  Clock::time_point last_heard_ = Clock::now();
  bool was_owed_ = false;
};

}  // namespace libdpm::rte
