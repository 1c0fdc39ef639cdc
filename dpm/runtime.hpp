#pragma once

#include "comm/connection/process_manager.hpp"
#include "dpm/polling.hpp"
#include "dpm/ports.hpp"
#include "rte/client/manager_client.hpp"

namespace libdpm::dpm {

/// All that the dynamic process calls of one process share. A process has no thread or socket of libdpm's until it
/// makes this. Destroy it only after finalize(), or after the engine's stop().
struct Runtime {
  Runtime(ProcessName self, int job_size);

  comm::ProgressEngine engine;
  Ports ports;
  rte::ManagerClient manager;
  ParentPolling parent_polling;
  std::atomic<bool> has_spawned{false};

  // In a resilient job only: see resilient_world.hpp.
  std::shared_ptr<comm::ProcessManager> manager_link;
  comm::CommunicatorPtr resilient_world;
};

/// A port that is open for the length of one call.
class OpenPort {
 public:
  explicit OpenPort(Ports& ports) : ports_(ports), name_(ports.open()) {}
  OpenPort(const OpenPort&) = delete;
  ~OpenPort() { ports_.close(name_); }

  const std::string& name() const { return name_; }

 private:
  Ports& ports_;
  std::string name_;
};

}  // namespace libdpm::dpm
