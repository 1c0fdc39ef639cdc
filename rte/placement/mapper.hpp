#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "rte/hosts/hosts.hpp"
#include "rte/job/layout.hpp"

namespace libdpm::rte {

inline constexpr int unlimited = std::numeric_limits<int>::max();

/// A host as one program sees it.
struct FreeSlots {
  std::string name;
  /// How many ranks it takes before the next host's turn.
  int slots = 1;
  /// Ranks that count against those slots already.
  int busy = 0;
  /// How many more it may get.
  int room = unlimited;
  Login login;
};

std::int64_t room_in(std::span<const FreeSlots> hosts);

/// The host of each of `count` ranks, as positions in `hosts`, which must have room for them.
std::vector<int> map_ranks(std::span<const FreeSlots> hosts, const Layout& layout, int count);

}  // namespace libdpm::rte
