#include "rte/manager/remote_starter.hpp"

#include <sys/wait.h>

#include <climits>
#include <csignal>
#include <thread>

#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/base/settings.hpp"
#include "rte/job/leftovers.hpp"
#include "rte/manager/client.hpp"
#include "rte/manager/launcher.hpp"
#include "rte/manager/rank_environment.hpp"
#include "rte/manager/tree.hpp"
#include "rte/net/acceptor.hpp"
#include "rte/process/pipe_reader.hpp"
#include "rte/remote/agent_protocol.hpp"
#include "rte/remote/file_staging.hpp"

namespace libdpm::rte {
namespace {

/// When a shim vanishes, the launcher has usually killed it, and is about to exit and say why.
constexpr Seconds explanation_patience{0.4};
/// For the launcher of a failed job to finish starting. Its daemons would otherwise keep calling it after it is gone.
constexpr Seconds starting_patience{1.5};

/// Whether a Stream has closed because the other end did, and not because it fell silent.
bool is_hang_up(std::string_view reason) {
  return reason.ends_with("was closed") || reason.ends_with(system_message(ECONNRESET));
}

/// Runs work that may block, such as writing to a terminal, in order and off the manager's loop.
class Background {
 public:
  Background() : thread_([this] { loop_.run(); }) {}
  Background(const Background&) = delete;
  ~Background() { loop_.stop(); }

  void post(Callback work) { loop_.post(std::move(work)); }

 private:
  Loop loop_;
  std::jthread thread_;
};

class RemoteStarter final : public Starter {
 public:
  explicit RemoteStarter(Job& job)
      : job_(job),
        loop_(job.tree().loop),
        folder_(job_folder_stem(job.tree().folder(), job.model().id)),
        streams_(loop_, job.model().id, job.order().spec.streams, job.model().size(), job.streams(),
                 JobStreams::Input::piped),
        ranks_(job.model().size()),
        acceptor_(loop_,
                  [this](std::unique_ptr<Channel> channel, ByteView frame) { admit(std::move(channel), frame); }),
        explanation_(loop_) {}

  void start() override {
    for (const ProgramSpec& program : job_.order().spec.programs) staging_.emplace_back(program);
    ranks_on_host_.resize(job_.placement().hosts.size());
    for (int rank = 0; rank < job_.model().size(); ++rank) {
      ranks_[rank].local_rank = ranks_on_host_[job_.placement().ranks[rank].host]++;
      ranks_[rank].streams = streams_.open(rank);
    }
    streams_.start();
    start_launchers();
  }

  void signal(int number) override {
    for (Rank& rank : ranks_) send(rank, shim::Signal{number});
    if (!job_.status().failure) return;
    for (Source& source : sources_) dismiss_if_done(source);
  }

  void kill(int rank) override { send(ranks_[rank], shim::Kill{}); }

  /// Shims outlast their ranks for as long as the ranks' own children have output.
  void finish() override {}

 private:
  /// One launcher or agent. A resilient job has one for each host, and any other job one in all.
  struct Source {
    std::vector<int> ranks;
    std::unique_ptr<ShimSource> launcher;
    int callers = 0;
    int open_links = 0;
    bool runs = false;
    bool is_dismissing = false;
  };

  struct Rank {
    Source* source = nullptr;
    int local_rank = 0;
    StandardStreams streams;
    std::unique_ptr<Channel> link;
    std::unique_ptr<PipeReader> input;
    /// By the shim's number for each of the rank's connections.
    std::map<int, Client> clients;
    bool has_called = false;
    bool is_running = false;
  };

  std::string invitation(std::string rank_variable) const {
    return shim::to_text(
        {acceptor_.address(), secret_, std::move(rank_variable), settings::link_timeout.seconds().count()});
  }

  void start_launchers() {
    sources_.resize(job_.is_resilient() ? job_.placement().hosts.size() : 1);
    for (int rank = 0; rank < job_.model().size(); ++rank) {
      ranks_[rank].source = &sources_[job_.is_resilient() ? job_.placement().ranks[rank].host : 0];
      ranks_[rank].source->ranks.push_back(rank);
    }
    for (Source& source : sources_) start_launcher(source);
  }

  void start_launcher(Source& source) {
    const auto ended = [this, &source](const std::string& cause, int exit_code) {
      launcher_ended(source, cause, exit_code);
    };
    if (Agents::can_serve(job_)) {
      source.launcher = job_.tree().agents().start_shims(job_, source.ranks, invitation(agent::rank_variable), ended);
    } else {
      LauncherCall call = call_launcher(job_, Launched::shims, folder_.path());
      call.command.environment[shim::Invitation::variable] = invitation(call.rank_variable);
      restored_ = std::move(call.restored);
      trace("job {} is handed to {}", to_string(job_.model().id), call.command.executable);
      source.launcher = std::make_unique<LauncherProcess>(loop_, job_.tree().reaper, std::move(call.command), ended);
    }
    source.runs = true;
  }

  void admit(std::unique_ptr<Channel> channel, ByteView frame) {
    const shim::Report report = shim::read_report(frame);
    const auto* hello = std::get_if<shim::Hello>(&report);
    if (hello == nullptr || hello->secret != secret_ || !job_.model().has_rank(hello->rank)) return;
    const int number = hello->rank;
    Rank& rank = ranks_[number];
    if (job_.status().failure || std::exchange(rank.has_called, true)) return;
    rank.link = std::move(channel);
    rank.link->trust();
    rank.link->redirect([this, number](ByteView next) { receive(number, shim::read_report(next)); },
                        [this, number](const std::string& reason) { link_closed(number, reason); });
    if (++rank.source->callers == std::ssize(rank.source->ranks)) rank.source->launcher->all_have_called();
    ++rank.source->open_links;
    try {
      send(rank, assignment_for(number));
    } catch (const Error& error) {
      job_.fail(error.what());
    }
  }

  shim::Assignment assignment_for(int rank) const {
    const RankPlace& place = job_.placement().ranks[rank];
    const JobOrder& order = job_.order();
    const ProgramSpec& program = order.spec.programs[place.program];
    Environment environment = program_environment(job_, place.program);
    if (order.spec.allocation.batch_system != BatchSystem::none) erase_node_variables(environment, program.environment);
    environment.insert(world_.begin(), world_.end());
    ranks_[rank].source->launcher->add_variables(environment, rank);
    if (job_.is_resilient())
      add_place_variables(environment, job_, rank, ranks_[rank].local_rank, ranks_on_host_[place.host]);
    Environment identity = program_identity(job_, place.program);
    // The shim binds the rank or leaves it free, and Open MPI must not go by the parent's options instead.
    if (!identity.empty()) identity.emplace("OMPI_MCA_orte_bound_at_launch", "1");
    identity.insert(restored_.begin(), restored_.end());
    return {.program = program,
            .environment = std::move(environment),
            .identity = std::move(identity),
            .descriptor_limit = order.descriptor_limit,
            .layout = order.spec.layout,
            .local_rank = ranks_[rank].local_rank,
            .local_size = ranks_on_host_[place.host],
            .staging = staging_[place.program].manifest()};
  }

  static void send(Rank& rank, const shim::Order& order) {
    if (rank.link) rank.link->send(shim::order_frame(order));
  }

  void receive(int number, shim::Report report) {
    Rank& rank = ranks_[number];
    std::visit(Overloaded{
                   [](const shim::Hello&) {},
                   [&](const shim::Fetch& fetch) { send(rank, staging_[job_.model().appnums[number]].read(fetch)); },
                   [&](const shim::Refused& refusal) { job_.fail(job_.describe(number) + ": " + refusal.cause); },
                   [&](const shim::Progress& progress) { advance(number, progress); },
                   [&](const shim::Farewell&) { link_closed(number, "its shim has left"); },
                   [&](shim::Piece& piece) { write_output(rank, std::move(piece)); },
                   [&](const shim::Relayed& request) { serve(number, request); },
                   [&](const shim::Taken&) {
                     if (rank.input) rank.input->read_next();
                   },
               },
               report);
  }

  void advance(int number, const shim::Progress& progress) {
    Rank& rank = ranks_[number];
    using enum shim::Progress::Step;
    if (rank.is_running == (progress.step == started)) fail(Failure::other, "its shim reports out of turn");
    if (progress.step == started) {
      rank.is_running = true;
      job_.rank_started(number, progress.number);
      feed_input(number);
      if (++started_ == job_.model().size()) job_.all_started();
    } else if (progress.step == joined) {
      job_.joined(number);
    } else if (progress.step == lost) {
      job_.lost(number);
    } else if (progress.step == aborted) {
      job_.aborted(number, progress.number, "");
    } else if (progress.step == finalized) {
      job_.left(number);
    } else {
      job_.tree().ledger.set_reachable(job_.status().ranks[number].host, true);
      end_rank(number, progress.number);
    }
  }

  void serve(int number, const shim::Relayed& request) {
    Rank& rank = ranks_[number];
    if (request.frame.empty()) return static_cast<void>(rank.clients.erase(request.connection));
    if (!rank.is_running) return;
    // A rank that could not check in shows in this way that it has called MPI_Init.
    if (!job_.status().ranks[number].joined) job_.joined(number);
    const auto tell = [&rank, connection = request.connection](const ManagerNotice& notice) {
      send(rank, shim::Relayed{connection, to_frame(notice)});
    };
    rank.clients.try_emplace(request.connection, job_.tree(), tell, nullptr).first->second.receive(request.frame);
  }

  void end_rank(int number, int wait_status) {
    Rank& rank = ranks_[number];
    rank.input.reset();
    rank.clients.clear();
    if (std::exchange(rank.is_running, false)) job_.rank_ended(number, wait_status);
  }

  void feed_input(int number) {
    Rank& rank = ranks_[number];
    if (!job_.order().spec.streams.gives_input_to(number)) return send(rank, shim::Piece{STDIN_FILENO});
    rank.input = std::make_unique<PipeReader>(loop_, std::move(rank.streams[STDIN_FILENO]), PIPE_BUF,
                                              [&rank](std::string bytes) {
                                                send(rank, shim::Piece{STDIN_FILENO, std::move(bytes)});
                                              });
  }

  void write_output(Rank& rank, shim::Piece piece) {
    if (piece.stream != STDOUT_FILENO && piece.stream != STDERR_FILENO) fail(Failure::other, "no such stream");
    background_.post([this, &rank, piece = std::move(piece)] {
      write_text(rank.streams[piece.stream], piece.bytes);
      back_on_loop([&rank, stream = piece.stream] { send(rank, shim::Taken{stream}); });
    });
  }

  void back_on_loop(Callback work) {
    loop_.post([alive = std::weak_ptr(alive_), work = std::move(work)] {
      if (!alive.expired()) work();
    });
  }

  void link_closed(int number, const std::string& reason) {
    Rank& rank = ranks_[number];
    rank.link.reset();
    --rank.source->open_links;
    if (job_.is_resilient() && rank.is_running) {
      // A host that is there closes the socket of a killed shim.
      if (!is_hang_up(reason)) job_.tree().ledger.set_reachable(job_.status().ranks[number].host, false);
      job_.rank_vanished(number, reason);
      end_rank(number, W_EXITCODE(0, SIGKILL));
    } else if (!job_.status().ranks[number].wait_status) {
      lost_.push_back(number);
      if (lost_.size() == 1) loss_ = fmt::format("lost {}: {}", job_.describe(number), reason);
      if (lost_.size() == 1 && !job_.status().failure)
        explanation_.start(explanation_patience, [this] { give_up_lost(); });
      if (job_.status().failure || !rank.source->runs) give_up_lost();
    }
    dismiss_if_done(*rank.source);
    conclude_if_done();
  }

  void give_up_lost() {
    if (!lost_.empty()) job_.fail(loss_);
    for (const int number : std::exchange(lost_, {})) end_rank(number, W_EXITCODE(0, SIGKILL));
  }

  void launcher_ended(Source& source, const std::string& cause, int exit_code) {
    source.runs = false;
    trace("job {}: {}", to_string(job_.model().id), cause);
    for (const int number : source.ranks) {
      if (job_.is_resilient() && ranks_[number].link) link_closed(number, cause);
    }
    const auto has_ended = [this](int number) { return job_.status().ranks[number].wait_status.has_value(); };
    // A shim exits only once the manager has heard of its rank's end.
    if (!std::ranges::all_of(source.ranks, has_ended)) job_.fail(cause, exit_code);
    give_up_lost();
    conclude_if_done();
  }

  void dismiss_if_done(Source& source) const {
    const bool all_have_called = source.callers == std::ssize(source.ranks);
    if (!source.runs || source.open_links > 0 || !(all_have_called || job_.status().failure)) return;
    if (std::exchange(source.is_dismissing, true)) return;
    source.launcher->dismiss(all_have_called ? LauncherProcess::exit_patience : starting_patience);
  }

  void conclude_if_done() {
    const auto is_busy = [](const Source& source) { return source.runs || source.open_links > 0; };
    if (std::ranges::any_of(sources_, is_busy) || std::exchange(is_concluding_, true)) return;
    // Behind all output that is still to be written.
    background_.post([this] { back_on_loop([this] { streams_.finish([this] { job_.conclude(); }); }); });
  }

  Job& job_;
  Loop& loop_;
  const Environment world_ = world_variables(job_);
  ScratchFolder folder_;
  JobStreams streams_;
  std::vector<FileStaging> staging_;
  std::vector<Rank> ranks_;
  std::vector<int> ranks_on_host_;
  int started_ = 0;

  const Secret secret_ = Secret::generate();
  Acceptor acceptor_;
  std::vector<Source> sources_;
  /// As LauncherCall::restored.
  Environment restored_;
  bool is_concluding_ = false;

  /// Ranks whose shims have vanished, and the story of the first.
  std::vector<int> lost_;
  std::string loss_;
  Timer explanation_;

  const std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  Background background_;
};

}  // namespace

std::unique_ptr<Starter> make_remote_starter(Job& job) { return std::make_unique<RemoteStarter>(job); }

}  // namespace libdpm::rte
