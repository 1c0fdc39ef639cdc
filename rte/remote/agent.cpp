#include "rte/remote/agent.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "rte/allocation/first_launcher.hpp"
#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/bootstrap/pmix_server.hpp"
#include "rte/installation/installation.hpp"
#include "rte/job/leftovers.hpp"
#include "rte/net/dial.hpp"
#include "rte/process/scratch_folder.hpp"
#include "rte/remote/agent_protocol.hpp"
#include "rte/remote/launcher_process.hpp"
#include "rte/remote/shim_protocol.hpp"
#include "rte/system/limits.hpp"

namespace libdpm::rte {
namespace {

/// What the jobs of one agent share.
struct AgentResources {
  Loop& loop;
  /// Read first, since the PMIx server changes this process's variables.
  Environment environment = inheritable_environment();
  Reaper reaper{loop};
  std::unique_ptr<Channel> link;
  std::optional<ScratchFolder> scratch;
  std::optional<PmixServer> server;

  const std::string& folder() {
    return (scratch ? *scratch : scratch.emplace(fmt::format("/dev/shm/dpm-agent-{}-", ::getpid()))).path();
  }
  PmixServer& pmix() { return server ? *server : server.emplace(loop, folder()); }
  void send(const agent::Report& report) const { link->send(agent::report_frame(report)); }
};

/// The shims tell the manager how far each rank has come, and how it ends. Only an abort is known here alone.
class ServedJob final : public JobControl {
 public:
  ServedJob(AgentResources& station, const agent::Open& order, Callback done)
      : station_(station),
        done_(std::move(done)),
        model_{.id = order.job, .universe_size = order.universe_size},
        ranks_(order.ranks),
        folder_(job_folder_stem(station.folder(), order.job)),
        group_(station.reaper) {
    Placement placement{.counts = order.counts, .hosts = {this_host_name()}};
    for (int program = 0; program < std::ssize(order.counts); ++program) {
      model_.appnums.insert(model_.appnums.end(), order.counts[program], program);
      placement.ranks.insert(placement.ranks.end(), order.counts[program], {.program = program});
    }
    if (!order.protocol) return;
    folder_.require_room();
    if (order.protocol != Protocol::pmix) {
      server_ = serve_protocol(station.loop, make_pmi_protocol, model_, *this,
                               [this](const Error& error) { end(error.what()); });
      return;
    }
    // Each shim works out the same binding for its rank.
    if (order.layout.binding_level()) {
      const std::vector<Binding> bindings = bind_ranks(load_topology(), order.layout, model_.size());
      for (int rank = 0; rank < model_.size(); ++rank) placement.ranks[rank].binding = bindings[rank];
    }
    require_descriptors();
    server_ = station.pmix().serve(model_, placement, folder_.path(), *this);
  }

  const std::string& folder() const { return folder_.path(); }

  void start(const std::string& invitation) {
    try {
      const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
      if (!nothing) fail_system(Failure::spawn, "open the shims' input");
      for (const int rank : ranks_) start_shim(rank, invitation, nothing);
    } catch (const Error& error) {
      end(error.what());
    }
  }

  void end(const std::string& cause) {
    if (cause_.empty()) cause_ = cause;
    group_.signal(SIGKILL);
    close_if_done();
  }

  void joined(int) override {}
  void left(int) override {}
  void lost(int) override {}
  void aborted(std::optional<int> rank, int exit_code, std::string_view text) override {
    station_.send(agent::Aborted{model_.id, rank, exit_code, std::string(text)});
  }

  // libdpm serves these calls in the ranks themselves.
  void publish(const std::string&, const std::string&, const Info&) override { refuse(); }
  void unpublish(const std::string&) override { refuse(); }
  std::optional<std::string> lookup(const std::string&) override { refuse(); }
  JobId spawn(int, const SpawnRequest&) override { refuse(); }
  std::vector<std::string> published() const override { return {}; }
  const JobModel* find_job(JobId id) const override { return id == model_.id ? &model_ : nullptr; }

 private:
  [[noreturn]] static void refuse() { fail(Failure::other, "a spawned job must make this call through libdpm"); }

  /// A PMIx server that once runs out of descriptors never accepts again.
  void require_descriptors() const {
    constexpr int spare = 24;
    std::vector<Descriptor> trial;
    while (std::ssize(trial) < model_.size() + spare) {
      if (!trial.emplace_back(::fcntl(transcript_.get(), F_DUPFD_CLOEXEC, 0))) {
        fail_system(Failure::spawn, "serve that many ranks");
      }
    }
  }

  void start_shim(int rank, const std::string& invitation, const Descriptor& input) {
    const std::string program = installation_folder() + "/bin/dpm";
    Command command{program, {program, "shim"}, station_.environment, "/"};
    command.environment[shim::Invitation::variable] = invitation;
    command.environment[agent::rank_variable] = std::to_string(rank);
    const Descriptor socket = server_ ? server_->admit(rank, command.environment) : Descriptor();
    command.descriptors = {input.get(), transcript_.get(), transcript_.get()};
    if (socket) command.descriptors.push_back(socket.get());
    command.descriptor_limit = descriptor_limit();
    group_.start(command, [this](int wait_status) {
      --running_;
      // The manager takes a killed shim for the death of its rank.
      const bool is_harmless = wait_status == 0 || (is_resilient(model_.id) && WIFSIGNALED(wait_status));
      is_harmless ? close_if_done() : end("a shim " + last_words(wait_status, transcript_));
    });
    ++running_;
  }

  void close_if_done() {
    if (running_ > 0 || !done_) return;
    station_.send(agent::Closed{model_.id, cause_});
    station_.loop.post(std::exchange(done_, nullptr));
  }

  AgentResources& station_;
  Callback done_;
  JobModel model_;
  std::vector<int> ranks_;
  ScratchFolder folder_;
  Descriptor transcript_ = open_transcript();
  std::unique_ptr<BootstrapServer> server_;
  ProcessGroup group_;
  int running_ = 0;
  std::string cause_;
};

class Agent {
 public:
  Agent(Loop& loop, const shim::Invitation& invitation)
      : station_{loop},
        signals_(loop, {SIGTERM, SIGINT, SIGHUP}, [this](int) { station_.loop.stop(); }),
        dial_(
            loop, invitation.manager, Seconds(invitation.link_timeout_seconds),
            [this, hello = agent::Hello{invitation.secret}](std::unique_ptr<Channel> link) {
              station_.link = std::move(link);
              station_.link->redirect([this](ByteView frame) { obey(agent::read_order(frame)); },
                                      [this](const std::string&) { station_.loop.stop(); });
              station_.send(hello);
            },
            [this](const std::string& reason) {
              failure_ = "cannot reach the process manager (see DPM_INTERFACE): " + reason;
              station_.loop.stop();
            }) {}

  const std::string& failure() const { return failure_; }

 private:
  void obey(const agent::Order& order) {
    std::visit(Overloaded{
                   [&](const agent::Welcome& welcome) { keep_hosts_variables(welcome.launcher_environment); },
                   [&](const agent::Open& open) { open_job(open); },
                   [&](const agent::Start& start) {
                     if (ServedJob* job = find(start.job)) job->start(start.invitation);
                   },
                   [&](const agent::Kill& kill) {
                     if (ServedJob* job = find(kill.job)) job->end("the job was ended");
                   },
               },
               order);
  }

  /// Ranks get what the login or the batch system has set here, on top of their own parent's variables.
  void keep_hosts_variables(const Environment& passed_on) {
    erase_matching(station_.environment, std::array<std::string_view, 3>{"OMPI_*", "PRTE_*", "PMI*"});
    std::erase_if(station_.environment, [&](const auto& variable) {
      const auto same = passed_on.find(variable.first);
      return same != passed_on.end() && same->second == variable.second && variable.first != "LD_LIBRARY_PATH";
    });
  }

  void open_job(const agent::Open& open) {
    try {
      auto job = std::make_unique<ServedJob>(station_, open, [this, id = open.job] { jobs_.erase(id); });
      station_.send(agent::Opened{open.job, job->folder()});
      jobs_[open.job] = std::move(job);
    } catch (const Error& error) {
      station_.send(agent::Closed{open.job, error.what()});
    }
  }

  ServedJob* find(JobId id) const {
    const auto entry = jobs_.find(id);
    return entry == jobs_.end() ? nullptr : entry->second.get();
  }

  AgentResources station_;
  Signals signals_;
  Dial dial_;
  std::string failure_;
  std::map<JobId, std::unique_ptr<ServedJob>> jobs_;
};

}  // namespace

int run_agent() {
  start_log("agent on " + this_host_name());
  const shim::Invitation invitation = shim::read_invitation(text_in(shim::Invitation::variable));
  raise_descriptor_limit();
  apply_binding({});
  std::signal(SIGPIPE, SIG_IGN);
  Loop loop;
  Agent agent(loop, invitation);
  loop.run();
  if (!agent.failure().empty()) fail(Failure::spawn, "{}: {}", this_host_name(), agent.failure());
  return 0;
}

}  // namespace libdpm::rte
