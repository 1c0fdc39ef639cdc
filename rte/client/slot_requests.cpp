#include "rte/client/slot_requests.hpp"

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/client/manager_protocol.hpp"
#include "rte/client/manager_socket.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/net/channel.hpp"

namespace libdpm::rte {
namespace {

void ask_manager(JobId tree, const ManagerRequest& request, std::optional<Seconds> patience) {
  try {
    Descriptor socket = connect_for_spawning(tree);
    if (!socket) return;
    Loop loop;
    const auto stop = [&](auto&&) { loop.stop(); };
    Channel channel(loop, std::move(socket), stop, stop);
    channel.send(to_frame(request));
    Timer deadline(loop);
    if (patience) deadline.start(*patience, [&] { loop.stop(); });
    loop.run();
  } catch (const std::exception& error) {
    trace("cannot ask the process manager: {}", error.what());
  }
}

/// Slurm names a step's control group ".../job_7/step_0/...". The batch script is no step that ranks could keep alive.
bool is_in_slurm_step_group() {
  const char* step = std::getenv("SLURM_STEP_ID");
  if (step == nullptr) return false;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if ((line + '/').find(fmt::format("/step_{}/", step)) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

void release_slots(JobId parent, std::vector<JobId> children) {
  ask_manager(inherited_tree().value_or(parent), request::Release{parent, std::move(children)},
              settings::link_timeout.seconds());
}

void outlast_children_in_slurm_step(JobId job) {
  // A rank that a manager has started is among the jobs that are waited for.
  if (own_launch_environment() || !is_in_slurm_step_group()) return;
  static const JobId tree = job;
  static const pid_t rank = ::getpid();
  std::atexit([] {
    if (::getpid() != rank) return;
    std::fflush(nullptr);
    trace("the exit waits for this job's descendants, which Slurm would kill with the step");
    ask_manager(tree, request::Outlast{}, {});
  });
}

}  // namespace libdpm::rte
