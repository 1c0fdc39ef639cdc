#pragma once

// What one process sends another: a Header as it lies in memory, and a payload. Changing either takes a new
// rte::wire_version.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "rte/base/bytes.hpp"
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
enum class TrafficClass : std::uint16_t {
  user,
  collective,
  /// Among some of the members, so it goes on working when another job has failed.
  subgroup,
  /// Between the leaders in MPI_Intercomm_create.
  bridge,
  /// This and all above: one for each pair of partitioned requests with the same tag.
  first_partitioned,
};

enum class PacketKind : std::uint8_t {
  // Messages, which take credit and stay in order.
  message,
  /// A message whose sender waits for an `ack` once it is matched.
  synchronous_message,
  /// Stands for a collective's message whose sender could not get the data for it.
  flagged_message,

  // These stay behind the messages that were sent before them.
  /// Asks for an `ack`, which proves that all earlier packets have arrived.
  flush,
  /// A flush from a process in MPI_Finalize: it will send no more messages, and needs its buffers back.
  leaving,

  // These overtake messages that wait for credit.
  /// Asks to take back the message whose sequence number is in the tag, if it is still unmatched.
  withdrawal,
  /// The tag is a DisconnectBarrier::Step.
  disconnect_barrier,
  /// A control message outside any communicator. The tag is its Topic.
  mail,
  /// A member will not take part in the collective that has this tag. The payload is its Error.
  failed_collective,

  // A Connection keeps the rest to itself. The first four have the sequence number of the packet they concern as tag.
  /// The sender's part is over.
  ack,
  /// The answer to a withdrawal that came in time.
  withdrawn,
  /// Asks for a rendezvous message's payload in fragments. Its own payload says how many bytes.
  clear_to_send,
  fragment,
  /// The payload is a Credit.
  credit,

  // These have no sequence number.
  /// The payload is a link::Frame.
  link_frame,
  /// On a link: there are packets in shared memory for a process that sleeps.
  wake_up,
  /// The first packet on a faster transport, which shows that it works.
  probe,
};

inline bool is_message(PacketKind kind) { return kind <= PacketKind::flagged_message; }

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

struct Header {
  enum Flag : std::uint8_t {
    /// Otherwise the route is left out, being that of the sender's previous packet to this peer. A message of 40 bytes
    /// then fits in one cache line of a ring.
    has_route = 1,
    /// The message's payload stays with its sender. The packet holds its size, and then any key to read it with.
    rendezvous = 2,
    /// A rendezvous only for want of credit. The receiver fetches it as soon as it has room, matched or not.
    deferred = 4,
  };

  /// Of the payload that follows.
  std::uint32_t size = 0;
  /// Counts a sender's packets to one peer. Neither UCX nor a change of transport keeps them in order.
  std::uint32_t sequence = 0;
  std::int32_t tag = 0;
  PacketKind kind = PacketKind::message;
  std::uint8_t flags = 0;
  TrafficClass traffic_class = TrafficClass::user;
  Route route;

  static constexpr std::size_t short_length = 16;
  /// How much of it travels.
  std::size_t length() const { return flags & has_route ? sizeof(Header) : short_length; }

  /// Each has two copies of a fixed size, which need no call.
  void write_to(std::byte* out) const {
    std::memcpy(out, this, short_length);
    if (flags & has_route) std::memcpy(out + short_length, &route, sizeof route);
  }

  /// False if the bytes end inside the header.
  bool read_from(ByteView bytes) {
    if (bytes.size() < short_length) return false;
    std::memcpy(static_cast<void*>(this), bytes.data(), short_length);
    if (!(flags & has_route)) return true;
    if (bytes.size() < sizeof(Header)) return false;
    std::memcpy(&route, bytes.data() + short_length, sizeof route);
    return true;
  }
};

static_assert(offsetof(Header, route) == Header::short_length && sizeof(Header) == 40);

}  // namespace libdpm::comm
