#pragma once

// What an origin asks of a target's Server: a Request as it lies in memory, then its extents, then any data.
// Changing it takes a new rte::wire_version.

#include "comm/window/update.hpp"

namespace libdpm::comm::rma {

struct Request {
  enum class Kind : std::uint8_t {
    put,
    /// To one extent. The data follow in a message of their own, and the answer says that they are in place.
    large_put,
    get,
    update,
    /// An update whose answer has the old values.
    fetch,
    /// Its answer proves that the origin's earlier requests have been served.
    confirm,
    lock_shared,
    lock_exclusive,
    unlock,
    /// Asks for the attached regions, or as many as fit in `size` bytes.
    list_regions,
    /// Says that the sender's regions are no longer as it listed them.
    forget_regions,
  };

  Kind kind = Kind::confirm;
  Change change;
  /// The tag of the answer. A large put's data have the next one.
  std::int32_t ticket = 0;
  std::uint32_t extent_count = 0;
  /// See LockQueue::Claim.
  std::uint32_t may_overtake = 0;
  /// That of all the extents.
  std::uint64_t size = 0;
};

static_assert(sizeof(Request) == 24);

/// A request is always sent eagerly.
inline constexpr std::size_t largest_request = 8192;
inline constexpr PortionLimits request_limits{.size = 6 << 10, .extents = 126};
static_assert(sizeof(Request) + request_limits.extents * sizeof(Extent) + request_limits.size <= largest_request);

}  // namespace libdpm::comm::rma
