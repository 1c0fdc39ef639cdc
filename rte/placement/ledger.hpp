#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rte/job/job_spec.hpp"
#include "rte/placement/binding.hpp"

namespace libdpm::rte {

struct RankPlace {
  /// Indexes JobSpec::programs.
  int program = 0;
  /// Indexes Placement::hosts.
  int host = 0;
  /// Only for a job on this host alone. In any other, each host works out the bindings of its own ranks.
  Binding binding;
};

struct Placement {
  /// How many ranks each program gets. With `soft` any of them, or all, may be zero.
  std::vector<int> counts;
  /// The hosts that get ranks.
  std::vector<std::string> hosts;
  /// For each of those.
  std::vector<Login> logins;
  /// By rank.
  std::vector<RankPlace> ranks;
  /// No rank is on another host.
  bool is_local = true;
  /// The slots go back to the ledger when the last copy of this is dropped.
  std::shared_ptr<void> lease;
};

/// The slots of one tree of jobs. It belongs to one thread; leases may outlive it.
class Ledger {
 public:
  Ledger();

  /// Takes slots for a job. hwloc is loaded only if the job's layout needs it. Throws Error(Failure::spawn), naming
  /// the key, and takes nothing, if the job does not fit.
  Placement place(const JobSpec& job);

  /// Takes a Placement's slots back before its lease is dropped.
  void release(const std::shared_ptr<void>& lease);
  /// Takes one rank's slot back, once.
  void release_rank(const Placement& placement, int rank);

  /// Jobs that name no host are kept off those that are out of reach.
  void set_reachable(const std::string& host, bool is_reachable);

  /// The tree's allocation, as the last job saw it.
  const Allocation& allocation() const;

  // A tree has a ledger on each host where it spawns.

  /// `spawned` holds the jobs that this ledger has placed, and those of the others if asked.
  Account account(bool with_others) const;
  /// Takes in the other ledgers' news. Their `spawned` replaces what was last learnt of it.
  void learn(const Account& others);
  /// `freed` runs whenever slots have come back.
  void observe(std::function<void()> freed);

 private:
  struct Books;
  std::shared_ptr<Books> books_;
};

/// A line for each rank, for the `display_map` key.
std::string describe(const JobSpec& job, const Placement& placement);

}  // namespace libdpm::rte
