#include "rte/remote/shim.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/base/text.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/keys/command.hpp"
#include "rte/net/dial.hpp"
#include "rte/net/listener.hpp"
#include "rte/net/socket.hpp"
#include "rte/placement/binding.hpp"
#include "rte/process/pipe_reader.hpp"
#include "rte/process/pipe_writer.hpp"
#include "rte/process/rank_processes.hpp"
#include "rte/process/terminal.hpp"
#include "rte/remote/file_staging.hpp"

namespace libdpm::rte {
namespace {

using Step = shim::Progress::Step;

constexpr std::size_t output_piece_size = 64 << 10;

bool is_launchers(std::string_view name) {
  constexpr std::array<std::string_view, 5> prefixes{"OMPI_", "PMI", "PRTE_", "SLURM", "MPIR_CVAR_CH3_INTERFACE_"};
  return name == "HOSTNAME" || std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

class Shim {
 public:
  Shim(Loop& loop, const shim::Invitation& invitation, int rank)
      : loop_(loop),
        reaper_(loop),
        rank_(rank),
        processes_(loop, reaper_, CheckIn::always,
                   {.ended = [this](int, int wait_status) { rank_ended(wait_status); },
                    .checked_in = [this](int) { return rank_checked_in(); },
                    .finalized = [this](int) { send(shim::Progress{Step::finalized}); },
                    .lost = [this](int) { send(shim::Progress{Step::lost}); },
                    .aborted =
                        [this](int, int exit_code) {
                          send(shim::Progress{Step::aborted, exit_code});
                        }}),
        signals_(loop, {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}, [this](int number) { pass_signal(number); }),
        dial_(
            loop, invitation.manager, Seconds(invitation.link_timeout_seconds),
            [this, hello = shim::Hello{invitation.secret, rank}](std::unique_ptr<Channel> link) {
              link_ = std::move(link);
              link_->redirect([this](ByteView frame) { obey(shim::read_order(frame)); },
                              [this](const std::string&) { leave(); });
              send(hello);
            },
            [this](const std::string& reason) {
              failure_ = "cannot reach the process manager (see DPM_INTERFACE): " + reason;
              loop_.stop();
            }) {}

  const std::string& failure() const { return failure_; }

 private:
  void send(const shim::Report& report) { link_->send(shim::report_frame(report)); }

  void obey(shim::Order order) {
    if (has_refused_) return;
    try {
      std::visit(Overloaded{
                     [&](shim::Assignment& assignment) { accept(std::move(assignment)); },
                     [&](const shim::FilePart& part) {
                       unloading_.value().take(part);
                       fetch_or_start();
                     },
                     [&](const shim::Relayed& notice) {
                       const auto connection = connections_.find(notice.connection);
                       if (connection != connections_.end()) connection->second.send(notice.frame);
                     },
                     [&](const shim::Signal& signal) { pass_signal(signal.number); },
                     [&](const shim::Kill&) { processes_.signal(SIGKILL); },
                     [&](shim::Piece& piece) { take_input(std::move(piece.bytes)); },
                     [&](const shim::Taken& taken) { outputs_.at(taken.stream).read_next(); },
                 },
                 order);
    } catch (const Error& error) {
      has_refused_ = true;
      send(shim::Refused{error.what()});
      hang_up();
    }
  }

  void accept(shim::Assignment assignment) {
    assignment_ = std::move(assignment);
    const ProgramSpec& program = assignment_.program;
    if (!program.architecture.empty() && !has_architecture(program.architecture)) {
      fail(Failure::spawn, "the info key arch: the host is {}, not {}", this_architecture(),
           quote(program.architecture));
    }
    check_folder(program.folder);
    unloading_.emplace(assignment_.staging, program.folder);
    fetch_or_start();
  }

  void fetch_or_start() {
    if (const auto fetch = unloading_.value().next()) return send(*fetch);
    Command command = make_command();
    Pipe input = open_pipe();
    std::array pipes{open_output_for(command.environment), open_pipe()};
    command.descriptors = {input.reading.get(), pipes[0].writing.get(), pipes[1].writing.get()};
    if (const auto pmi = command.environment.find("PMI_FD"); pmi != command.environment.end()) {
      pmi_socket_ = parse_integer<int>(std::exchange(pmi->second, "3")).value_or(-1);
      command.descriptors.push_back(pmi_socket_);
    }
    const pid_t child = processes_.start(rank_, std::move(command));
    has_started_ = true;
    send(shim::Progress{Step::started, child});
    input_.emplace(loop_, std::move(input.writing));
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      outputs_.try_emplace(stream, loop_, std::move(pipes[stream - 1].reading), output_piece_size,
                           [this, stream](std::string bytes) {
                             if (bytes.empty()) return hang_up_if_done();
                             send(shim::Piece{stream, std::move(bytes)});
                           });
    }
  }

  Command make_command() {
    ProgramSpec program = assignment_.program;
    Environment environment = shimmed_environment(assignment_, own_environment());
    if (program.ships_executable) program.executable = unloading_.value().executable();
    if (program.executable.empty()) {
      if (environment.contains("PATH")) program.environment.push_back("PATH=" + environment["PATH"]);
      program.executable = find_executable(program);
    }
    environment[shim_socket_variable] = await_rank();
    Command command{program.executable, program.arguments, std::move(environment), program.folder};
    command.descriptor_limit = assignment_.descriptor_limit;
    if (assignment_.layout.binding_level()) {
      command.cpus =
          bind_ranks(load_topology(), assignment_.layout, assignment_.local_size).at(assignment_.local_rank).cpus;
    }
    return command;
  }

  /// Returns the name of the socket at which the rank reaches its manager.
  std::string await_rank() {
    std::string name = fmt::format("dpm/shim/{:016x}", random_number());
    listener_.emplace(loop_, listen_locally(name), [this](Descriptor socket) {
      if (is_same_user(socket.get())) relay(std::move(socket));
    });
    return name;
  }

  void relay(Descriptor socket) {
    const int number = ++connections_admitted_;
    const auto received = [this, number](ByteView frame) {
      send(shim::Relayed{number, Bytes(frame.begin(), frame.end())});
    };
    const auto closed = [this, number](const std::string&) {
      send(shim::Relayed{number});
      connections_.erase(number);
    };
    connections_.try_emplace(number, loop_, std::move(socket), received, closed).first->second.trust();
  }

  void take_input(std::string piece) {
    if (piece.empty()) return input_.reset();
    if (input_) input_->write(std::move(piece), [this] { send(shim::Taken{STDIN_FILENO}); });
  }

  void pass_signal(int number) {
    if (has_started_) return processes_.signal(number);
    if (number == SIGKILL || number == SIGTERM) loop_.stop();
  }

  void leave() {
    if (!has_hung_up_) processes_.signal(SIGKILL);
    loop_.stop();
  }

  /// Gives the launcher's PMI socket again, which a wrapper may have closed.
  Descriptor rank_checked_in() {
    send(shim::Progress{Step::joined});
    return Descriptor(pmi_socket_ < 0 ? -1 : ::fcntl(pmi_socket_, F_DUPFD_CLOEXEC, 0));
  }

  void rank_ended(int wait_status) {
    // The rank's last request may have been to confirm a spawn.
    for (auto next = connections_.begin(); next != connections_.end();) (next++)->second.drain();
    has_ended_ = true;
    if (wait_status == 0) processes_.release();
    send(shim::Progress{Step::ended, wait_status});
    hang_up_if_done();
  }

  void hang_up_if_done() {
    if (has_ended_ && std::ranges::all_of(outputs_, [](const auto& output) { return output.second.is_at_end(); }))
      hang_up();
  }

  /// The manager closes the link once it has read all, and only then may the launcher see this process exit.
  void hang_up() {
    has_hung_up_ = true;
    send(shim::Farewell{});
  }

  Loop& loop_;
  Reaper reaper_;
  shim::Assignment assignment_;
  std::optional<StagingReceiver> unloading_;
  const int rank_;
  RankProcesses processes_;
  Signals signals_;
  Dial dial_;
  std::unique_ptr<Channel> link_;
  std::string failure_;

  std::optional<Listener> listener_;
  std::map<int, Channel> connections_;
  int connections_admitted_ = 0;
  std::optional<PipeWriter> input_;
  std::map<int, PipeReader> outputs_;
  int pmi_socket_ = -1;
  bool has_started_ = false;
  bool has_ended_ = false;
  bool has_refused_ = false;
  bool has_hung_up_ = false;
};

}  // namespace

Environment shimmed_environment(const shim::Assignment& assignment, const Environment& from_launcher) {
  Environment chosen;
  for (const std::string& variable : assignment.program.environment) assign(chosen, variable);
  Environment environment = assignment.environment;
  // The parent's Slurm step is not this rank's.
  std::erase_if(environment, [&](const auto& variable) {
    return variable.first.starts_with("SLURM_STEP") && !chosen.contains(variable.first);
  });
  for (const auto& [name, value] : from_launcher) {
    if (!environment.contains(name) || (is_launchers(name) && !chosen.contains(name))) environment[name] = value;
  }
  environment.erase("OMPI_ARGV");  // the shim's own
  for (const auto& [name, value] : assignment.identity) environment[name] = value;
  environment.erase(shim::Invitation::variable);
  return environment;
}

int run_shim() {
  start_log("shim on " + this_host_name());
  Environment environment = own_environment();
  const shim::Invitation invitation = shim::read_invitation(environment[shim::Invitation::variable]);
  const auto rank = parse_integer<int>(environment[invitation.rank_variable]);
  if (!rank) fail(Failure::spawn, "the launcher has not set {}", invitation.rank_variable);
  std::signal(SIGPIPE, SIG_IGN);
  Loop loop;
  Shim shim(loop, invitation, *rank);
  loop.run();
  if (!shim.failure().empty()) fail(Failure::spawn, "{}: {}", this_host_name(), shim.failure());
  return 0;
}

}  // namespace libdpm::rte
