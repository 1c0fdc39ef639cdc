#pragma once

#include <string>

namespace libdpm::comm {

/// The process manager of a resilient job, as one of its ranks sees it. It is the job's directory, and its only failure
/// detector: it answers with Network::learn_card(), and tells every rank of every other's end with Network::end().
///
/// Each method is called with the lock, on any thread, and must not block.
class ProcessManager {
 public:
  /// Asks for a rank's business card. The answer comes once that rank has given it, or never if it ends first.
  virtual void look_up(int rank) = 0;
  /// A rank that has not been declared dead cannot be reached. The manager settles that by ending one of the two.
  virtual void report_unreachable(int rank, const std::string& cause) = 0;
  /// This rank is in MPI_Finalize, and its messages are delivered. From now on it has finalized, however it exits.
  virtual void report_leaving() = 0;
  /// The whole job is to end. This process exits as soon as the call returns.
  virtual void report_abort(int code) = 0;

 protected:
  ~ProcessManager() = default;
};

}  // namespace libdpm::comm
