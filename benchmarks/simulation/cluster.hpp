#pragma once

// Two jobs whose processes exist only as counters. A message takes one round, and opening a link takes two.

#include <functional>
#include <vector>

#include "comm/coll/algorithms.hpp"
#include "group/group.hpp"

namespace simulation {

using namespace libdpm;

struct Cost {
  /// The longest chain of messages.
  int rounds = 0;
  std::int64_t messages = 0;
  std::int64_t bytes = 0;
  /// Each is the most that any one process has: messages sent and received, links open, and addresses known.
  int load = 0;
  int links = 0;
  int addresses = 0;
};

/// A process is a number: the first job's ranks, and then the second's.
class Cluster {
 public:
  Cluster(int first_size, int second_size);

  int size() const { return processes_.size(); }
  const Group& everyone() const { return everyone_; }
  comm::Shape shape_of(int process) const;
  ProcessName name_of(int process) const { return everyone_.at(process); }
  int number_of(ProcessName name) const { return everyone_.rank_of(name).value(); }
  /// The first process of its own job, and of the other.
  int own_first(int process) const { return process < first_size_ ? 0 : first_size_; }
  int other_first(int process) const { return first_size_ - own_first(process); }

  int& clock(int process) { return processes_[process].clock; }
  /// The round in which the receiver has it. It finds the address and opens the link first, if need be.
  int send(int from, int to, std::size_t bytes, int round);
  void send_through_host(int from, int to, std::size_t bytes);
  /// The round in which the link is open.
  int link(int from, int to, int round);
  std::vector<int> links_of(int process) const;
  /// Gives the process an address in the other job's ring.
  void set_guide(int process, int guide) { processes_[process].guide = guide; }
  int guide(int process) const { return processes_[process].guide; }

  /// Runs each process's part in a collective, whose ranks are those of the intercommunicator or of its own job.
  enum class Ranks { inter, local };
  void run(Ranks ranks, const std::function<comm::Schedule(int process)>& schedule_of);

  /// What has happened since the last call. All processes then start the next phase together.
  Cost finish_phase();

 private:
  struct Link {
    int peer;
    int open_from;
  };

  struct Process {
    int clock = 0;
    int load = 0;
    int guide = -1;
    std::vector<Link> links;
  };

  void count(int from, int to, std::size_t bytes);
  bool was_told(int process, int other) const;
  int inquire(int asker, int target, int round);

  int first_size_;
  Group everyone_;
  std::vector<Process> processes_;
  Cost cost_;
};

}  // namespace simulation
