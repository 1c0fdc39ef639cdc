#pragma once

#include <memory>
#include <string>

#include "rte/bootstrap/server.hpp"
#include "rte/placement/ledger.hpp"

namespace libdpm::rte {

/// OpenPMIx's server. It keeps the ranks' data and runs their fences on a thread of its own, and comes to the loop
/// for what a JobControl does. A process can have only one, once.
class PmixServer {
 public:
  /// It keeps its files in `folder`.
  PmixServer(Loop& loop, const std::string& folder);
  PmixServer(const PmixServer&) = delete;
  ~PmixServer();

  /// Registers a job, all of whose ranks are on this host. They keep their files in `folder`.
  std::unique_ptr<BootstrapServer> serve(const JobModel& job, const Placement& placement, const std::string& folder,
                                         JobControl& control);

 private:
  std::string folder_;
};

}  // namespace libdpm::rte
