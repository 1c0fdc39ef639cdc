#pragma once

#include <set>
#include <vector>

#include "comm/transport/packet.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

/// The barrier with which the members of a communicator give it up, as an engine without I/O.
///
/// It has to complete although any other job may have finalized or died, so no job relays for another. Each job's
/// members report up a tree, the trees' roots tell each other, and the word goes down again.
class Retirement {
 public:
  struct Notice {
    ProcessName to;
    PacketKind kind;
  };

  /// This process has no more to do with the communicator.
  void enter(const Group& everyone, ProcessName self);

  /// These may come before enter().
  void hear(ProcessName from, PacketKind kind);
  void job_ended(JobId job) { retired_jobs_.insert(job); }

  /// What to send now.
  std::vector<Notice> advance();

  bool has_heard() const { return children_heard_ > 0 || !retired_jobs_.empty(); }
  bool is_complete() const { return stage_ == Stage::complete; }

 private:
  enum class Stage { outside, gathering, reported, complete };

  Stage stage_ = Stage::outside;
  JobId own_job_{};
  std::optional<ProcessName> parent_;
  std::vector<ProcessName> children_;
  /// Only at a root: the other jobs' roots.
  std::vector<ProcessName> roots_;
  std::size_t roots_heard_ = 0;
  std::size_t children_heard_ = 0;
  std::set<JobId> retired_jobs_;
  bool is_released_ = false;
};

}  // namespace libdpm::comm
