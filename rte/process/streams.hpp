#pragma once

#include <array>
#include <memory>
#include <thread>
#include <vector>

#include "rte/base/process_name.hpp"
#include "rte/job/job_spec.hpp"
#include "rte/process/process.hpp"

namespace libdpm::rte {

/// Input, output and error.
using StandardStreams = std::array<Descriptor, 3>;

/// Whether each of the three leads to the same place in the same file as the other's, and in the same way.
bool are_alike(const StandardStreams& one, const StandardStreams& other);

/// Whether the ranks' standard output goes to the parent's, and that is a terminal.
bool ends_at_terminal(const StreamSpec& spec, const StandardStreams& parent);

/// Waits until the stream has taken it all, or is closed.
void write_text(const Descriptor& stream, std::string_view text);

/// Leads each rank's standard streams where a StreamSpec says. Ranks use the parent's own descriptors unless input
/// must be copied or output tagged. That is done on threads, since a slow terminal must not hold up the manager.
class JobStreams {
 public:
  /// `piped` gives even a sole reader a pipe of its own.
  enum class Input { direct, piped };

  JobStreams(Loop& loop, JobId job, const StreamSpec& spec, int ranks, std::shared_ptr<const StandardStreams> parent,
             Input input = Input::direct);
  JobStreams(const JobStreams&) = delete;
  ~JobStreams();

  /// Call it for each rank, and then start().
  StandardStreams open(int rank);
  void start();

  /// The ranks have ended. Calls back on the loop once all that they wrote has been passed on.
  void finish(Callback finished);

  /// A pipe from a rank, whose lines are to be tagged.
  struct Source {
    Descriptor pipe;
    Descriptor sink;
    std::string tag;
    std::string unfinished_line;
  };

 private:
  Descriptor open_input(int rank);
  Descriptor open_output(int rank, int stream);

  Loop& loop_;
  JobId job_;
  const StreamSpec& spec_;
  bool copies_input_;
  std::shared_ptr<const StandardStreams> parent_;
  std::vector<Descriptor> input_pipes_;
  std::vector<Source> sources_;
  /// The threads stop when its writing end is closed.
  Pipe running_;
  const std::shared_ptr<Callback> finished_ = std::make_shared<Callback>([] {});
  std::jthread input_thread_;
  std::jthread output_thread_;
};

}  // namespace libdpm::rte
