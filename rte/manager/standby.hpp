#pragma once

#include <list>

#include "rte/manager/tree.hpp"

namespace libdpm::rte {

/// One client's parked jobs: each started ahead of a spawn just like the last, and waiting at the end of MPI_Init.
/// They hold no slots, and end when this is destroyed.
class Standby {
 public:
  /// Programs alternate between a few kinds of worker, if at all. Past this, the oldest goes.
  static constexpr std::size_t parked_limit = 4;

  explicit Standby(Tree& tree) : tree_(tree), delay_(tree.loop) {}
  Standby(const Standby&) = delete;
  ~Standby();

  /// Soon parks a job like this one, if its order asks for that and it can be done unnoticed.
  void park_another(const Job& model);

  /// A parked job that is just what this order would start now, or null. Those that have gone stale are ended.
  Job* take(const JobOrder& order, const Placement& placement, const StandardStreams& streams);

 private:
  struct Parked {
    JobId job{};
    /// Which files the job was started from and writes to.
    std::vector<std::uint64_t> stamps;
  };

  void start_next();
  void dismiss(const Parked& parked);

  Tree& tree_;
  std::list<Parked> parked_;
  std::unique_ptr<Job> next_;
  Timer delay_;
};

}  // namespace libdpm::rte
