#include "rte/manager/agents.hpp"

#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/base/settings.hpp"
#include "rte/manager/launcher.hpp"
#include "rte/manager/rank_environment.hpp"
#include "rte/manager/tree.hpp"
#include "rte/net/acceptor.hpp"
#include "rte/process/scratch_folder.hpp"
#include "rte/remote/agent_protocol.hpp"
#include "rte/remote/shim_protocol.hpp"

namespace libdpm::rte {
namespace {

/// When an agent vanishes, its launcher is usually about to exit and say why.
constexpr Seconds launcher_patience{0.4};

/// What decides how an agent is started.
struct Destination {
  Destination(const Job& job, int index)
      : host(host_identity(job.placement().hosts.at(index))),
        login(job.placement().logins.at(index)),
        library(job.order().spec.library),
        mpi_prefix(job.order().spec.mpi_prefix) {}

  std::string host;
  Login login;
  std::string library;
  std::string mpi_prefix;

  bool operator==(const Destination&) const = default;
};

/// Grid BootstrapProtocol lets a job run one task for each slot, and an agent is one. On a host with a single slot, an
/// idle agent would keep out the launcher of a job on several hosts.
Seconds idle_limit_for(const Job& job, int index) {
  const Allocation& allocation = job.tree().ledger.allocation();
  const auto host = std::ranges::find(allocation.hosts, job.placement().hosts.at(index), &Host::name);
  const bool is_in_the_way =
      allocation.batch_system == BatchSystem::grid_engine && host != allocation.hosts.end() && host->slots == 1;
  return is_in_the_way ? Seconds(0) : Agents::idle_limit;
}

}  // namespace

/// The manager's end of one agent. It lasts until that agent's launcher has ended.
class Agents::Link {
 public:
  Link(Agents& agents, const Job& first, int host)
      : destination_(first, host),
        idle_limit_(idle_limit_for(first, host)),
        folder_(agents.folder_ + "/agent-"),
        timer_(agents.loop_) {
    acceptor_.emplace(agents.loop_,
                      [this](std::unique_ptr<Channel> channel, ByteView frame) { admit(std::move(channel), frame); });
    LauncherCall call = call_launcher(first, Launched::agent, folder_.path(), host);
    call.command.environment[shim::Invitation::variable] =
        shim::to_text({acceptor_->address(), secret_, "", settings::link_timeout.seconds().count()});
    send(agent::Welcome{call.command.environment});
    trace("{} starts an agent on {}", call.command.executable, destination_.host);
    launcher_.emplace(agents.loop_, agents.reaper_, std::move(call.command),
                      [this, &agents](const std::string& cause, int exit_code) {
                        trace("the agent on {}: {}", destination_.host, cause);
                        hang_up();
                        end_all(cause, exit_code);
                        agents.loop_.post([this, &agents] {
                          agents.links_.remove_if([&](const auto& link) { return link.get() == this; });
                        });
                      });
  }

  bool serves(const Destination& destination) const { return !has_hung_up_ && destination == destination_; }
  bool has_called() const { return channel_ != nullptr; }

  void send(const agent::Order& order) {
    if (channel_) return channel_->send(agent::order_frame(order));
    if (!has_hung_up_) unsent_.push_back(order);
  }

  void add(JobId job, Shims& shims) {
    timer_.cancel();
    jobs_[job] = &shims;
  }

  void remove(JobId job) {
    if (jobs_.erase(job) == 0 || !jobs_.empty() || has_hung_up_) return;
    // One that has not called yet may never do so, and later spawns must not wait for it.
    if (!has_called()) return retire(Seconds(0));
    timer_.start(idle_limit_, [this] { retire(LauncherProcess::exit_patience); });
  }

  /// The agent takes that for the order to leave.
  void hang_up() {
    has_hung_up_ = true;
    timer_.cancel();
    channel_.reset();
    acceptor_.reset();
  }

  void await_end(Deadline deadline) {
    if (launcher_) launcher_->await_end(deadline);
  }

 private:
  void admit(std::unique_ptr<Channel> channel, ByteView frame) {
    const agent::Report report = agent::read_report(frame);
    const auto* hello = std::get_if<agent::Hello>(&report);
    if (hello == nullptr || hello->secret != secret_ || channel_ || !launcher_) return;
    channel_ = std::move(channel);
    channel_->trust();
    channel_->redirect([this](ByteView next) { receive(agent::read_report(next)); },
                       [this](const std::string& reason) { lose(reason); });
    launcher_->all_have_called();
    for (const agent::Order& order : std::exchange(unsent_, {})) send(order);
  }

  void retire(Seconds patience) {
    hang_up();
    if (launcher_) launcher_->dismiss(patience);
  }

  void lose(const std::string& reason) {
    retire(launcher_patience);
    lose_host();
    timer_.start(launcher_patience,
                 [this, reason] { end_all(fmt::format("lost the agent on {}: {}", destination_.host, reason), 1); });
  }

  Shims* find(JobId job) const {
    const auto entry = jobs_.find(job);
    return entry == jobs_.end() ? nullptr : entry->second;
  }

  void receive(const agent::Report& report);
  void lose_host();
  void end_all(const std::string& cause, int exit_code);

  const Destination destination_;
  const Seconds idle_limit_;
  ScratchFolder folder_;
  const Secret secret_ = Secret::generate();
  std::optional<Acceptor> acceptor_;
  std::unique_ptr<Channel> channel_;
  std::vector<agent::Order> unsent_;
  std::optional<LauncherProcess> launcher_;
  std::map<JobId, Shims*> jobs_;
  bool has_hung_up_ = false;
  Timer timer_;
};

/// One job at an agent.
class Agents::Shims final : public ShimSource {
 public:
  Shims(Loop& loop, std::shared_ptr<Link> link, Job& job, std::vector<int> ranks, std::string invitation, Ended ended)
      : link_(std::move(link)),
        job_(job),
        id_(job.model().id),
        invitation_(std::move(invitation)),
        ended_(std::move(ended)),
        dismissal_(loop) {
    const JobSpec& spec = job.order().spec;
    link_->add(id_, *this);
    link_->send(agent::Open{id_, job.placement().counts, job.model().universe_size,
                            spec.non_mpi || spec.resilient ? std::nullopt : std::optional(protocol_of(spec)),
                            spec.layout, std::move(ranks)});
  }

  ~Shims() override {
    if (ended_) link_->send(agent::Kill{id_});
    link_->remove(id_);
  }

  void add_variables(Environment& environment, int rank) const override {
    add_local_variables(environment, job_, rank, folder_);
  }

  /// Unlike a launcher, an agent may be cut short while it starts a failed job's shims.
  void dismiss(Seconds patience) override {
    dismissal_.start(job_.status().failure && link_->has_called() ? Seconds(0) : patience, [this] {
      link_->send(agent::Kill{id_});
      dismissal_.start(link_->has_called() ? LauncherProcess::exit_patience : Seconds(0),
                       [this] { end("the agent does not answer", 1); });
    });
  }

  void opened(const std::string& folder) {
    folder_ = folder;
    link_->send(agent::Start{id_, invitation_});
  }

  Job& job() const { return job_; }

  void aborted(const agent::Aborted& abort) {
    if (!abort.rank || job_.model().has_rank(*abort.rank)) job_.aborted(abort.rank, abort.exit_code, abort.text);
  }

  void end(const std::string& cause, int exit_code) {
    dismissal_.cancel();
    link_->remove(id_);
    if (ended_) std::exchange(ended_, nullptr)(cause, exit_code);
  }

 private:
  const std::shared_ptr<Link> link_;
  Job& job_;
  const JobId id_;
  const std::string invitation_;
  std::string folder_;
  Ended ended_;
  Timer dismissal_;
};

void Agents::Link::receive(const agent::Report& report) {
  std::visit(Overloaded{
                 [](const agent::Hello&) {},
                 [&](const agent::Opened& opened) {
                   if (Shims* shims = find(opened.job)) shims->opened(opened.folder);
                 },
                 [&](const agent::Aborted& abort) {
                   if (Shims* shims = find(abort.job)) shims->aborted(abort);
                 },
                 [&](const agent::Closed& closed) {
                   const std::string cause = closed.cause.empty() ? "the shims have left" : closed.cause;
                   if (Shims* shims = find(closed.job))
                     shims->end(fmt::format("on {}: {}", destination_.host, cause), 1);
                 },
             },
             report);
}

/// The replacements for a resilient job's ranks must not be sent after them.
void Agents::Link::lose_host() {
  for (const auto& [id, shims] : jobs_) {
    if (is_resilient(id)) shims->job().tree().ledger.set_reachable(destination_.host, false);
  }
}

void Agents::Link::end_all(const std::string& cause, int exit_code) {
  while (!jobs_.empty()) jobs_.begin()->second->end(cause, exit_code);
}

Agents::Agents(Loop& loop, Reaper& reaper, std::string folder)
    : loop_(loop), reaper_(reaper), folder_(std::move(folder)) {}

Agents::~Agents() {
  for (const auto& link : links_) link->hang_up();
  const Deadline deadline = deadline_after(LauncherProcess::exit_patience);
  for (const auto& link : links_) link->await_end(deadline);
}

bool Agents::can_serve(const Job& job) {
  const JobSpec& spec = job.order().spec;
  if (spec.resilient) return true;
  return job.placement().hosts.size() == 1 && !spec.is_root && (job.has_waiting_parent() || spec.non_mpi);
}

std::unique_ptr<ShimSource> Agents::start_shims(Job& job, std::vector<int> ranks, std::string invitation,
                                                ShimSource::Ended ended) {
  const int host = job.placement().ranks.at(ranks.at(0)).host;
  const Destination destination(job, host);
  auto link = std::ranges::find_if(links_, [&](const auto& known) { return known->serves(destination); });
  if (link == links_.end()) link = links_.insert(link, std::make_shared<Link>(*this, job, host));
  return std::make_unique<Shims>(loop_, *link, job, std::move(ranks), std::move(invitation), std::move(ended));
}

}  // namespace libdpm::rte
