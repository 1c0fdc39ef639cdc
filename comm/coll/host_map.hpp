#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "group/group.hpp"

namespace libdpm::comm {

/// Which ranks share a host. Hosts are numbered in the order of their lowest ranks, and a rank's *index* counts the
/// lower ranks on its host. *Host order* lists the ranks by host, and then by index.
///
/// Block, cyclic and block-cyclic placements take 32 bytes for each host, whatever the number of ranks.
class HostMap {
  /// `repeats` ranges of `length` ranks, each a stride after the last.
  struct Pattern {
    std::int32_t first, length, stride, repeats;
    /// Of its first rank, in host order.
    std::int32_t position;

    void serialize(auto& archive) { archive(first, length, stride, repeats, position); }
  };

 public:
  class Builder {
   public:
    /// Each host's ranks come in ascending order.
    void add(std::uint64_t host_id, int first, int count);
    void add(const HostMap& higher_ranks);
    HostMap finish();

   private:
    struct Host {
      std::vector<Pattern> patterns;
      /// The last range, which may still grow.
      int first = 0, count = 0;

      void close_range();
    };

    std::map<std::uint64_t, Host> hosts_;
  };

  struct Place {
    int host, index;
  };

  int hosts() const { return static_cast<int>(ids_.size()); }
  /// Of the host's first rank, in host order. For hosts(), it is the number of ranks.
  int position(int host) const { return positions_[host]; }
  int ranks_on(int host) const { return position(host + 1) - position(host); }
  int fewest_ranks() const { return fewest_ranks_; }
  /// Whether each host has consecutive ranks, so that host order is rank order.
  bool is_block_placement() const { return is_block_placement_; }

  int rank(int host, int index) const;
  Place place_of(int rank) const;

  /// Calls `visit(first, count)` for the host's ranges of consecutive ranks, in order.
  void for_each_range(int host, auto&& visit) const {
    for (const Pattern& pattern : patterns_of(host)) {
      for (int repeat = 0; repeat < pattern.repeats; ++repeat) {
        visit(pattern.first + repeat * pattern.stride, pattern.length);
      }
    }
  }

  /// The map of `part`, all of whose members are in `whole`, which this one maps.
  HostMap for_subgroup(const Group& whole, const Group& part) const;

  void serialize(auto& archive) { archive(ids_, positions_, patterns_, fewest_ranks_, is_block_placement_); }

 private:
  std::span<const Pattern> patterns_of(int host) const;

  std::vector<std::uint64_t> ids_;
  std::vector<std::int32_t> positions_{0};
  /// In host order.
  std::vector<Pattern> patterns_;
  std::int32_t fewest_ranks_ = 0;
  bool is_block_placement_ = true;
};

}  // namespace libdpm::comm
