#pragma once

#include <memory>

namespace libdpm::rte {

class Job;

/// How a job's ranks get started and stopped. It tells the Job of each rank's start and end.
class Starter {
 public:
  /// Kills what is left.
  virtual ~Starter() = default;

  /// Throws an Error if it cannot start them all. Those that it has started are still reported when they end.
  virtual void start() = 0;
  /// SIGKILL must lead to the end of every rank that has started.
  virtual void signal(int number) = 0;
  /// Leads to the end of one rank of a resilient job.
  virtual void kill(int rank) = 0;
  /// No rank is left. Calls Job::conclude(), now or later, once all output is out.
  virtual void finish() = 0;

  /// The rank has called MPI_Init.
  virtual void joined(int /*rank*/) {}
  /// All ranks are through it, and the manager wants back the descriptors that they can do without.
  virtual void spare_descriptors() {}
};

/// Forks the ranks, and serves their bootstrap protocol.
std::unique_ptr<Starter> make_local_starter(Job& job);

}  // namespace libdpm::rte
