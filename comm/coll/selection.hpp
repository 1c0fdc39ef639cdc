#pragma once

// Which algorithm a collective takes. Everything that the choice depends on is the same on all ranks.

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "comm/coll/host_map.hpp"

namespace libdpm::comm {

/// A family shares its algorithms: `allgather` stands for MPI_Allgatherv too, `alltoallv` for MPI_Alltoallw, and `scan`
/// for MPI_Exscan. The reductions come last.
enum class Family : std::uint8_t {
  barrier,
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  alltoall,
  alltoallv,
  reduce,
  allreduce,
  reduce_scatter,
  scan,
};
inline constexpr int family_count = static_cast<int>(Family::scan) + 1;

/// docs/collectives.md describes them.
enum class Algorithm : std::uint8_t {
  automatic,
  linear,
  binomial,
  pipelined_tree,
  chain,
  ring,
  pairwise,
  dissemination,
  bruck,
  recursive_doubling,
  recursive_halving,
  scatter_allgather,
  through_root,
  padded,
  node_aware,
  multi_leader,
};

std::string_view name_of(Family family);
std::string_view name_of(Algorithm algorithm);
/// Without `automatic`.
std::vector<Algorithm> algorithms_of(Family family);

/// The algorithms that the user has chosen in place of the table's.
class ForcedAlgorithms {
 public:
  ForcedAlgorithms() = default;
  /// From the text of DPM_COLLECTIVES. Throws an Error that says what is wrong with it.
  explicit ForcedAlgorithms(std::string_view text);

  Algorithm operator[](Family family) const {
    return static_cast<Algorithm>((bits_ & mask_of(family)) >> shift(family));
  }
  void force(Family family, Algorithm algorithm) {
    bits_ = (bits_ & ~mask_of(family)) | static_cast<std::uint64_t>(algorithm) << shift(family);
  }

  /// The choices as one word, in which each family has bits of its own.
  std::uint64_t bits() const { return bits_; }
  static std::uint64_t mask_of(Family family) { return std::uint64_t{15} << shift(family); }

 private:
  static int shift(Family family) { return 4 * static_cast<int>(family); }
  static_assert(static_cast<int>(Algorithm::multi_leader) <= 15 && 4 * family_count <= 64);

  std::uint64_t bits_ = 0;
};

/// What the members of an intracommunicator have agreed on, for their collectives.
struct Tuning {
  /// Nothing if all are on one host.
  std::optional<HostMap> hosts;
  /// That one host has fewer processors than ranks.
  bool is_oversubscribed = false;
  ForcedAlgorithms forced;
};

/// Where some ranks are. Each is a bit, for the table.
enum class Locality : std::uint8_t {
  one_host = 1,
  oversubscribed_host = 2,
  /// Each is on a host of its own, or may be.
  network = 4,
  /// They are on several hosts, and some share one.
  cluster = 8,
  /// The same, on many hosts with few ranks each.
  wide_cluster = 16,
};

Locality locality_of(const Tuning* tuning);

struct SelectionInput {
  Locality locality;
  int ranks;
  /// One block where each rank has its own, and else the whole buffer.
  std::size_t bytes;
  bool commutes;
  /// May be null.
  const Tuning* tuning;
};

/// A forced algorithm gives way to the table where it would be wrong, as a ring is unless the operation commutes.
Algorithm select_algorithm(Family family, const SelectionInput& circumstances);

}  // namespace libdpm::comm
