#include "rte/client/manager_socket.hpp"

#include <fcntl.h>
#include <spawn.h>

#include <csignal>
#include <thread>

#include "rte/base/error.hpp"
#include "rte/base/libc.hpp"
#include "rte/installation/installation.hpp"
#include "rte/job/job_status.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::rte {
namespace {

/// The manager has a process group of its own, which keeps Ctrl-C from it, and nothing of the caller's but its output.
/// Holding that makes the caller's launcher wait until the manager has cleaned up.
///
/// It stays in the caller's session. Linux schedules each session as a group, and a parent's yield would not hand the
/// core to a child in another.
class SpawnOptions {
 public:
  explicit SpawnOptions(int listener) {
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, listener, manager_listener);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    add_closing_from(actions, manager_listener + 1);

    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnOptions(const SpawnOptions&) = delete;
  ~SpawnOptions() {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
  }

  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
};

pid_t start_manager(JobId tree, const Descriptor& listener, Environment environment) {
  environment.erase("LD_PRELOAD");
  const std::string program = installation_folder() + "/bin/dpm";
  const SpawnOptions options(listener.get());
  const StringArray arguments(std::vector<std::string>{program, "manage", to_string(tree)});
  pid_t pid = 0;
  const int problem = posix_spawn(&pid, program.c_str(), &options.actions, &options.attributes, arguments.get(),
                                  StringArray(environment).get());
  if (problem == 0) return pid;
  fail(Failure::spawn, "cannot start the process manager {}: {}", quote(program), spawn_error_message(problem));
}

}  // namespace

std::string manager_socket_prefix() { return fmt::format("dpm-manager-{}-", geteuid()); }

Descriptor connect_to_manager(JobId tree) {
  Descriptor socket = connect_locally(manager_socket_prefix() + to_string(tree));
  if (socket && !is_same_user(socket.get())) fail(Failure::spawn, "another user holds the process manager's socket");
  return socket;
}

Descriptor connect_to_own_manager(JobId tree) {
  return inherited_shim_socket().empty() ? connect_to_manager(tree) : connect_locally(inherited_shim_socket());
}

Descriptor connect_for_spawning(JobId tree) {
  return is_resilient_rank() ? connect_to_own_manager(tree) : connect_to_manager(tree);
}

ManagerAddress reach_manager(JobId tree, const Environment& environment) {
  const Deadline deadline = deadline_after(Seconds(5));
  while (Clock::now() < deadline) {
    if (Descriptor socket = connect_to_manager(tree)) return {std::move(socket)};
    if (const Descriptor listener = listen_locally(manager_socket_prefix() + to_string(tree))) {
      // Connecting first gives the manager a client from its start, so it can leave as soon as it has none.
      Descriptor socket = connect_to_manager(tree);
      return {std::move(socket), start_manager(tree, listener, environment)};
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));  // the winner is between bind() and listen()
  }
  fail(Failure::spawn, "the process manager's socket is taken, but nobody listens on it");
}

}  // namespace libdpm::rte
