#pragma once

// What one process sends another: a Header as it lies in memory, and a payload. Changing either takes a new
// rte::wire_version.

#include <cstddef>
#include <cstdint>

#include "rte/base/process_name.hpp"

namespace libdpm::comm {

/// Tells a communicator's messages from all others. It is the name of the process that made it up and a number that
/// this process never uses again, so nobody has to search for a free one.
struct ContextId {
  JobId job{};
  std::int32_t rank = 0;
  /// In two halves, so that a Route has no padding.
  std::uint32_t serial_high = 0;
  std::uint32_t serial_low = 0;

  auto operator<=>(const ContextId&) const = default;
  void serialize(auto& archive) { archive(job, rank, serial_high, serial_low); }
};

/// Kinds of traffic on one communicator that must not match each other.
enum class Lane : std::uint16_t {
  user,
  collective,
  /// Among some of the members, so it goes on working when another job has failed.
  subgroup,
  /// Between the leaders in MPI_Intercomm_create.
  bridge,
  /// This and all above: one for each pair of partitioned requests with the same tag.
  first_partitioned,
};

enum class PacketKind : std::uint16_t {
  message,
  /// A message whose sender waits for an `ack` once it is matched.
  synchronous_message,
  /// Stands for a collective's message whose sender could not get the data for it.
  spoilt_message,
  /// Asks to take back the message whose sequence number is in the tag, if it is still unmatched.
  withdrawal,
  /// Asks for an `ack`, which proves that all earlier packets have arrived.
  flush,
  /// A flush from a process in MPI_Finalize: it will send no more messages, and needs its buffers back.
  leaving,
  /// Answers the packet whose sequence number is in the tag.
  ack,
  /// The answer to a withdrawal that came in time.
  withdrawn,
  /// The steps of a Retirement.
  subtree_retired,
  job_retired,
  all_retired,
  /// A control message outside any communicator. The tag is its Topic.
  mail,
  /// A member will not take part in the collective that has this tag. The payload is its Error.
  called_off,
};

/// Which communicator a packet belongs to, and which member sent it.
struct Route {
  JobId job{};
  std::int32_t rank = 0;
  std::uint32_t serial_high = 0;
  std::uint32_t serial_low = 0;
  std::int32_t source = 0;

  static Route of(ContextId id, int source) { return {id.job, id.rank, id.serial_high, id.serial_low, source}; }
  ContextId context() const { return {job, rank, serial_high, serial_low}; }
  bool operator==(const Route&) const = default;
};

/// The route is left out when it is the same as in the sender's previous packet to this peer. An 8-byte message then
/// fits in one cache line of UCX's shared-memory queue.
struct Header {
  /// The sender's rank in its job.
  std::int32_t sender = 0;
  /// Counts a sender's packets to one peer. Neither UCX nor the switch from a link to UCX keeps them in order.
  std::uint32_t sequence = 0;
  std::int32_t tag = 0;
  PacketKind kind = PacketKind::message;
  Lane lane = Lane::user;
  Route route;
};

inline constexpr std::size_t short_header_size = offsetof(Header, route);
static_assert(short_header_size == 16 && sizeof(Header) == 40);

}  // namespace libdpm::comm
