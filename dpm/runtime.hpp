#pragma once

#include "dpm/ports.hpp"
#include "rte/launch/manager_client.hpp"

namespace libdpm::dpm {

/// What the dynamic process calls share once the first has been made. Like the engine, it is never destroyed.
struct Runtime {
  Runtime();

  Ports ports;
  rte::ManagerClient manager;
};

/// Starts it, and the engine, unless they run.
Runtime& runtime();

/// Null if no call has needed it.
Runtime* running_runtime();

/// A port that is open for the length of one call.
class OpenPort {
 public:
  OpenPort() : name_(runtime().ports.open()) {}
  OpenPort(const OpenPort&) = delete;
  ~OpenPort() { runtime().ports.close(name_); }

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

}  // namespace libdpm::dpm
