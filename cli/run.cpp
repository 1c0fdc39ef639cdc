#include <algorithm>
#include <csignal>
#include <cstring>

#include "cli/commands.hpp"
#include "rte/allocation/first_launcher.hpp"
#include "rte/allocation/sources.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"
#include "rte/client/manager_client.hpp"
#include "rte/client/manager_socket.hpp"
#include "rte/installation/build_choice.hpp"
#include "rte/manager/manager.hpp"

namespace libdpm::cli {
namespace {

/// A client of the process manager like any parent, except that it never confirms its job: so the job ends if this
/// process is killed.
class Launcher {
 public:
  explicit Launcher(const rte::JobSpec& spec)
      : signals_(loop_, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT},
                 [this](int number) { forward(number); }),
        manager_(loop_, {new_job_id()}, [this] { review(); }),
        job_(manager_.launch(spec, "")) {}

  int wait() {
    loop_.run();
    return job_->status()->exit_code;
  }

 private:
  void review() {
    const auto status = job_->status();
    if (status->failure && !std::exchange(reported_, true)) fmt::print(stderr, "dpm: {}\n", status->failure->what());
    if (!status->ended || std::exchange(ended_, true)) return;
    manager_.dismiss_manager([this] { loop_.stop(); });
  }

  void forward(int number) {
    const bool asks_to_end = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
    // All that is left then are descendants that no longer depend on the job.
    if (asks_to_end && ended_) return loop_.stop();
    if (asks_to_end && std::exchange(asked_to_end_, true)) return job_->cancel();
    // The ranks' process group has no terminal, so the kernel may discard a SIGTSTP.
    job_->signal(number == SIGTSTP ? SIGSTOP : number);
    if (number == SIGTSTP) loop_.post([] { std::raise(SIGSTOP); });
  }

  rte::Loop loop_;
  rte::Signals signals_;
  rte::ManagerClient manager_;
  std::shared_ptr<rte::LaunchedJob> job_;
  bool reported_ = false;
  bool ended_ = false;
  bool asked_to_end_ = false;
};

/// What the job's descendants find when they ask what its launcher was told.
rte::LauncherOptions options_for_descendants(const rte::JobSpec& spec) {
  rte::LauncherOptions options = rte::launcher_options();
  std::vector<rte::Host> hosts;
  std::int64_t ranks = 0;
  for (auto program = spec.programs.begin(); program != spec.programs.end(); ++program) {
    ranks += program->processes;
    const auto has_same_hosts = [&](const rte::ProgramSpec& other) { return other.hosts == program->hosts; };
    if (std::any_of(spec.programs.begin(), program, has_same_hosts)) continue;
    std::ranges::remove_copy_if(program->hosts, std::back_inserter(hosts), &rte::Host::is_relative);
  }
  if (!hosts.empty()) options = {.hosts = rte::merge_hosts(hosts), .source = "dpm run"};
  options.oversubscribe |= spec.layout.oversubscribe;
  options.ranks = static_cast<int>(std::min<std::int64_t>(ranks, rte::job_size_limit));
  return options;
}

}  // namespace

int run(const std::vector<rte::ProgramRequest>& programs, bool oversubscribe) {
  rte::settings::check_all();
  rte::JobSpec spec = rte::describe_job(programs);
  if (!spec.is_mpi_given && spec.connects_back()) rte::use_fitting_builds(spec, spec.resilient);
  spec.layout.oversubscribe |= oversubscribe;
  spec.is_root = true;
  spec.allocation.has_other_requesters = false;
  rte::set_launcher_options(options_for_descendants(spec));
  spec.descendants_allocation = rte::find_allocation();
  const auto chooses_input = [](const rte::ProgramRequest& program) {
    return program.info.contains("ompi_stdin_target");
  };
  if (std::none_of(programs.begin(), programs.end(), chooses_input)) spec.streams.input_ranks = {0};
  return Launcher(spec).wait();
}

int manage(const std::string& tree) {
  const auto id = rte::parse_integer<std::uint64_t>(tree, 16);
  if (!id) fail(Failure::other, "{} is not a job's id", quote(tree));
  // The manager must not be a child of the user's program, which would have to reap it.
  const pid_t child = fork();
  if (child < 0) return rte::manager_out_of_processes;
  if (child > 0) _exit(0);
  rte::manage(JobId{*id}, rte::Descriptor(rte::manager_listener));
  return 0;
}

}  // namespace libdpm::cli
