#pragma once

// A process's answer to `dpm ps`. It listens on a Unix socket that is named after it, reads nothing from it, and sends
// one report to each caller of the same user.

#include <functional>
#include <optional>

#include "rte/base/bytes.hpp"
#include "rte/base/process_name.hpp"
#include "rte/inspect/activity.hpp"
#include "rte/net/listener.hpp"

namespace libdpm::rte {

struct PortReport {
  /// Without its secret.
  std::string name;
  /// The calls that wait at it for a partner.
  int accepts = 0;
  int connects = 0;
  void serialize(auto& archive) { archive(name, accepts, connects); }
};

struct ProcessReport {
  int job_size = 0;
  std::vector<PortReport> ports;
  std::vector<WaitingCall> calls;
  void serialize(auto& archive) { archive(job_size, ports, calls); }
};

/// Throws an Error if the frame is none.
ProcessReport read_report(ByteView frame);

/// The name of every reporter's socket of this user is this, and then JOB-RANK.
std::string reporter_socket_prefix();

/// Make and destroy it on the loop's thread, or while the loop does not run.
class Reporter {
 public:
  /// `list_ports` runs on the loop. A process that cannot listen does its work unseen.
  Reporter(Loop& loop, ProcessName self, int job_size, std::function<std::vector<PortReport>()> list_ports);

 private:
  std::optional<Listener> listener_;
};

}  // namespace libdpm::rte
