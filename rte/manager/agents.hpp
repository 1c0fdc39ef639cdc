#pragma once

#include <list>
#include <memory>

#include "rte/remote/launcher_process.hpp"

namespace libdpm::rte {

class Job;

/// A process manager's agents on other hosts (see agent_protocol.hpp).
class Agents {
 public:
  /// An idle agent holds a launcher, a remote shell and perhaps a Slurm step. Starting it again costs under a second.
  static constexpr Seconds idle_limit{60};

  Agents(Loop& loop, Reaper& reaper, std::string folder);
  Agents(const Agents&) = delete;
  /// Hangs up on them all, and waits for their launchers to clean up. No job may be left.
  ~Agents();

  /// Whether agents start that job.
  static bool can_serve(const Job& job);

  /// Has the agent on one of the job's hosts start the shims of `ranks`, and first starts that agent if there is none.
  std::unique_ptr<ShimSource> start_shims(Job& job, std::vector<int> ranks, std::string invitation,
                                          ShimSource::Ended ended);

 private:
  class Link;
  class Shims;

  Loop& loop_;
  Reaper& reaper_;
  std::string folder_;
  std::list<std::shared_ptr<Link>> links_;
};

}  // namespace libdpm::rte
