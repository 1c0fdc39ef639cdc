#pragma once

#include <memory>

#include "rte/client/manager_protocol.hpp"
#include "rte/names/name_store.hpp"
#include "rte/net/loop.hpp"
#include "rte/placement/ledger.hpp"

namespace libdpm::rte {

/// Makes one count of the ledgers that a tree has on several hosts.
///
/// One process manager is the coordinator. Each of the others asks it for a turn, is told what all the rest hold,
/// places its job, and reports what it holds itself. A spawned rank finds the coordinator's address in its environment.
/// The ranks of a first job on several hosts have no common manager, so theirs meet through a published name.
///
/// A manager that cannot reach the coordinator goes on with its own count.
class SharedLedger {
 public:
  SharedLedger(Loop& loop, JobId tree, Ledger& ledger);
  SharedLedger(const SharedLedger&) = delete;
  ~SharedLedger();

  /// Looks for the coordinator, if the order shows that there may be one, and takes its address out of the order.
  void find_coordinator(JobOrder& order);

  /// Calls `place`, now or later, while the ledger is up to date and no other host places a job.
  void in_turn(Callback place);

  /// For a job with ranks on other hosts: lets the managers there find the coordinator.
  void pass_on(Environment& environment);

 private:
  class Keeper;
  class Follower;

  void follow(const std::string& address);
  void meet_by_name();

  Loop& loop_;
  Ledger& ledger_;
  NameStore names_;
  std::unique_ptr<Keeper> coordinator_;
  std::unique_ptr<Follower> follower_;
  bool lacks_name_folder_ = false;
};

}  // namespace libdpm::rte
