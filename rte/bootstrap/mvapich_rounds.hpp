#pragma once

// MVAPICH 1's start-up is a series of rounds: every rank sends one packet, and then every rank gets one reply.
// All numbers are ints in the host's byte order.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// The most that one rank may send or be sent in a round. Real packets hold a few ints for each rank.
inline constexpr std::size_t mvapich_packet_limit = 16 << 20;

struct MvapichRound {
  /// The size of the packet that `bytes` starts with, or nothing if too little has come to tell.
  /// Throws an Error if it is malformed.
  std::optional<std::size_t> (*measure)(std::string_view bytes, int rank, int ranks);
  /// Each rank's reply to all ranks' packets. Throws an Error that names a rank if they do not agree.
  std::vector<std::string> (*answer)(std::span<const std::string_view> packets);
};

/// Versions 5 and 6 start with these two. The second is an int that a rank sends when it is ready to go on.
extern const MvapichRound host_id_round;
extern const MvapichRound resume_round;
/// Versions 3, 5 and 6 end with these two.
extern const MvapichRound address_round;
extern const MvapichRound closing_round;
/// Version 8 repeats this one.
extern const MvapichRound collective_round;

enum class PmgrOperation { open, close, abort, barrier, bcast, gather, scatter, allgather, alltoall };

/// The int at that index, if it has come.
std::optional<int> int_at(std::string_view bytes, std::size_t index);

}  // namespace libdpm::rte
