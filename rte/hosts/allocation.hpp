#pragma once

#include <cstdint>
#include <map>

#include "rte/base/info.hpp"
#include "rte/hosts/hosts.hpp"

namespace libdpm::rte {

enum class BatchSystem : std::uint8_t { none, slurm, flux, pbs, lsf, grid_engine };

/// The hosts that a tree of jobs may use unless a spawn names others.
struct Allocation {
  /// Empty if nobody has granted any: then jobs run on this host, without a limit.
  std::vector<Host> hosts;
  /// For each host, the slots that the requester's own job fills.
  std::vector<int> taken;
  /// The one that the requester runs under, wherever the hosts come from.
  BatchSystem batch_system = BatchSystem::none;
  /// A job that does not fit is refused. If not, it oversubscribes the hosts.
  bool is_limit = true;
  /// Where the hosts come from, for people to read.
  std::string source;
  /// A process manager has started the requester.
  bool is_descendant = false;
  /// Such a requester may not see all that was granted to the tree, whose own record therefore wins.
  bool is_fallback = false;
  /// The requester is of the tree's first job, which has ranks on other hosts too.
  bool has_other_requesters = false;
  /// Variables that stand for the options with which the first launcher was told how to reach the hosts.
  Info launcher_variables;

  bool operator==(const Allocation&) const = default;
  void serialize(auto& archive) {
    archive(hosts, taken, batch_system, is_limit, source, is_descendant, is_fallback, has_other_requesters,
            launcher_variables);
  }
};

/// Ranks by host.
using Tally = std::map<std::string, int>;

/// What a tree of jobs has been granted and what it uses, under names that mean the same on every host.
struct Account {
  Allocation allocation;
  /// By the keys add-host and add-hostfile.
  std::vector<Host> added;
  /// The tree's first job, once it is known.
  std::optional<Tally> first;
  /// Later jobs that hold slots.
  Tally spawned;
  /// Hosts that have vanished under a resilient job, by host_identity(). Only the coordinator of the ledger tells of
  /// them.
  std::optional<std::vector<std::string>> unreachable;

  void serialize(auto& archive) { archive(allocation, added, first, spawned, unreachable); }
};

}  // namespace libdpm::rte
