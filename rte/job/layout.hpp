#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace libdpm::rte {

/// What ranks are mapped, ranked or bound by. `slot` stands for no part of the hardware.
enum class Level : std::uint8_t { slot, hwthread, core, l1cache, l2cache, l3cache, numa, package, node };

/// How a job's ranks are laid over hosts and their processors.
struct Layout {
  /// Ranks go round the objects of this level.
  Level map_by = Level::slot;
  /// If positive, each of those objects gets at most this many ranks, all before the next gets any.
  int per_object = 0;
  /// If positive, each rank is bound to this many cores.
  int cores_per_rank = 0;
  /// One rank for each entry of the host list, in its order.
  bool sequential = false;
  /// Whether a host may get more ranks than it has slots.
  bool oversubscribe = false;
  /// Keep off the requester's host.
  bool not_local = false;
  /// Consecutive ranks go round the objects of this level. Unset: ranks count in the order of mapping.
  std::optional<Level> rank_by;
  /// `slot` binds to nothing. Unset: to the objects that ranks are mapped by.
  std::optional<Level> bind_to;
  /// Whether more ranks may be bound to an object than it has cores.
  bool overload = false;
  /// Print each rank's place on standard error.
  bool display = false;

  /// What ranks are bound to, all things considered. Nothing if they may run on all of the allocation's processors.
  std::optional<Level> binding_level() const;

  bool operator==(const Layout&) const = default;
  void serialize(auto& archive) {
    archive(map_by, per_object, cores_per_rank, sequential, oversubscribe, not_local, rank_by, bind_to, overload,
            display);
  }
};

std::string_view to_string(Level level);

// Each takes what Open MPI's option of that name takes, in any letter case, and throws Error(Failure::spawn).

/// "core", "package:PE=2", "ppr:2:numa", "seq", "node:OVERSUBSCRIBE"
void parse_map_by(std::string_view text, Layout& layout);
/// "slot", "node", "package"
void parse_rank_by(std::string_view text, Layout& layout);
/// "none", "core", "core:overload-allowed"
void parse_bind_to(std::string_view text, Layout& layout);

}  // namespace libdpm::rte
