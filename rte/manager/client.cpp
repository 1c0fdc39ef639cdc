#include "rte/manager/client.hpp"

#include <csignal>

#include "rte/base/log.hpp"

namespace libdpm::rte {
namespace {

/// A resilient rank may learn of another's end from their link, and ask for a replacement, before the manager has
/// heard.
constexpr Seconds slot_patience{0.5};
constexpr Seconds attempt_interval{0.005};

}  // namespace

Client::Client(Tree& tree, Job::Tell tell, TakeAttachment take_attachment)
    : tree_(tree),
      tell_(std::make_shared<Job::Tell>(std::move(tell))),
      take_attachment_(std::move(take_attachment)),
      next_attempt_(tree.loop),
      standby_(tree) {}

Client::~Client() {
  for (const auto& [ticket, id] : jobs_) {
    Job* job = tree_.find(id);
    if (job == nullptr) continue;
    job->observe(nullptr);
    if (!job->is_confirmed()) job->cancel("the process that asked for it has gone");
  }
}

void Client::receive(ByteView frame) {
  ManagerRequest request = read_request(frame);
  std::visit([this](auto& specific) { serve(specific); }, request);
}

Job::Tell Client::tell_later() const {
  return [weak = std::weak_ptr(tell_)](const ManagerNotice& notice) {
    if (const auto tell = weak.lock()) (*tell)(notice);
  };
}

/// The client's own, unless the output of the new job would then depend on the client's job. A resilient one may end
/// long before its replacements, and with it the shim or the thread that passes on what its ranks write.
std::shared_ptr<const StandardStreams> Client::choose_streams(JobOrder& order) {
  std::vector<Descriptor> attached = is_behind_shim() ? std::vector<Descriptor>() : take_attachment_();
  const Job* parent = rank_ ? tree_.find(rank_->job) : nullptr;
  if (parent != nullptr && parent->is_resilient() && (is_behind_shim() || parent->order().spec.streams.tagged)) {
    const StreamSpec& inherited = parent->order().spec.streams;
    StreamSpec& own = order.spec.streams;
    if (own.output_folder.empty()) {
      own.tagged |= inherited.tagged;
      own.output_folder = inherited.output_folder;
    }
    return parent->streams();
  }
  const auto streams = std::make_shared<StandardStreams>();
  if (attached.size() != streams->size())
    fail(Failure::spawn, "the process manager cannot take the standard streams: {}", system_message(EMFILE));
  std::move(attached.begin(), attached.end(), streams->begin());
  return streams;
}

Job& Client::start_or_unpark(request::Launch& launch, Placement placement,
                             const std::shared_ptr<const StandardStreams>& streams) {
  if (launch.order.spec.layout.display) write_text((*streams)[STDERR_FILENO], describe(launch.order.spec, placement));
  if (Job* parked = standby_.take(launch.order, placement, *streams)) {
    trace("job {} was standing by", to_string(parked->model().id));
    parked->assign_parent(std::move(launch.parent_port), std::move(placement.lease));
    return *parked;
  }
  // The environment has the GPUs and network keys of the client's node. Only a shim gives a rank those of its own.
  if (is_behind_shim() && launch.order.spec.allocation.batch_system != BatchSystem::none && !placement.ranks.empty())
    placement.is_local = false;
  if (!placement.is_local) tree_.shared_ledger.pass_on(launch.order.environment);
  const auto lease = placement.lease;
  auto job = std::make_unique<Job>(tree_, std::move(launch.order), std::move(placement), streams);
  job->assign_parent(std::move(launch.parent_port), lease);
  return tree_.start(std::move(job));
}

void Client::serve(request::Launch& launch) {
  if (tree_.is_closing) return;  // unanswered, it is sent again once the connection closes
  const Ticket ticket = launch.ticket;
  try {
    auto streams = choose_streams(launch.order);
    if (!welcomed_) tell(notice::Welcome{tree_.folder()});
    welcomed_ = true;
    tree_.shared_ledger.find_coordinator(launch.order);
    const bool may_be_early = launch.order.parent && is_resilient(launch.order.parent->job);
    queued_[ticket] = {std::move(launch), std::move(streams),
                       deadline_after(may_be_early ? slot_patience : Seconds(0))};
  } catch (const Error& error) {
    return refuse(ticket, error.what());
  }
  await_turn(ticket);
}

void Client::await_turn(Ticket ticket) {
  tree_.shared_ledger.in_turn([this, alive = std::weak_ptr(tell_), ticket] {
    if (!alive.expired()) launch_queued(ticket);
  });
}

/// Nothing if it does not fit yet.
std::optional<Placement> Client::place(const Queued& queued) {
  try {
    return tree_.ledger.place(queued.launch.order.spec);
  } catch (const Error&) {
    if (Clock::now() >= queued.patience) throw;
  }
  postponed_.push_back(queued.launch.ticket);
  next_attempt_.start(attempt_interval, [this] {
    for (const Ticket ticket : std::exchange(postponed_, {})) await_turn(ticket);
  });
  return {};
}

void Client::launch_queued(Ticket ticket) {
  auto queued = queued_.extract(ticket);
  if (!queued || tree_.is_closing) return;
  try {
    std::optional<Placement> placement = place(queued.mapped());
    if (!placement) return static_cast<void>(queued_.insert(std::move(queued)));
    Job& job = start_or_unpark(queued.mapped().launch, std::move(*placement), queued.mapped().streams);
    jobs_[ticket] = job.model().id;
    job.observe([this, ticket](const JobStatus& status) {
      tell(notice::Update{ticket, status});
      if (status.ended) jobs_.erase(ticket);
    });
  } catch (const Error& error) {
    refuse(ticket, error.what());
  }
}

void Client::refuse(Ticket ticket, const std::string& cause) {
  tell(notice::Update{ticket, {.failure = Error(Failure::spawn, cause), .exit_code = 1, .ended = true}});
}

Job* Client::job_for(Ticket ticket) const {
  const auto entry = jobs_.find(ticket);
  return entry == jobs_.end() ? nullptr : tree_.find(entry->second);
}

void Client::serve(const request::Confirm& confirm) {
  Job* job = job_for(confirm.ticket);
  if (job == nullptr || job->is_confirmed()) return;
  job->confirm();
  standby_.park_another(*job);
}

void Client::serve(const request::Cancel& cancel) {
  if (queued_.erase(cancel.ticket) > 0) refuse(cancel.ticket, "the job was cancelled");
  if (Job* job = job_for(cancel.ticket)) job->cancel("the job was cancelled");
}

void Client::serve(const request::Signal& signal) {
  if (Job* job = job_for(signal.ticket)) tree_.signal(*job, signal.number);
}

void Client::serve(const request::Arrive& arrival) {
  Job* job = tree_.find(arrival.name.job);
  if (job == nullptr) fail(Failure::other, "no such job");
  job->rank_arrived(arrival, tell_later());
  rank_ = arrival.name;
}

void Client::serve(const membership::Request& request) {
  if (!rank_) fail(Failure::other, "it is no rank");
  if (Job* job = tree_.find(rank_->job)) job->serve(rank_->rank, request);
}

void Client::serve(const request::Dismiss&) { dismissed_ = true; }

void Client::serve(const request::List&) {
  notice::Listing listing{.slots = tree_.ledger.account(true)};
  for (const auto& [id, job] : tree_.jobs()) {
    if (job->status().ended) continue;
    ListedJob& listed = listing.jobs.emplace_back(
        ListedJob{job->status(), job->order().parent, {}, job->is_parked(), job->has_waiting_parent()});
    for (const ProgramSpec& program : job->order().spec.programs) listed.commands.push_back(program.arguments);
  }
  tell(listing);
}

void Client::serve(const request::Kill& kill) {
  Job* job = tree_.find(kill.job);
  if (job != nullptr && kill.signal) tree_.signal(*job, *kill.signal);
  if (job != nullptr && !kill.signal) job->fail("it was ended by dpm kill", 128 + SIGKILL);
  serve(request::List{});
}

void Client::serve(const request::Release& release) {
  for (const JobId id : release.children) {
    Job* job = tree_.find(id);
    if (job == nullptr) continue;
    const std::optional<ProcessName>& parent = job->order().parent;
    if (parent && parent->job == release.parent) job->release();
  }
  tell(notice::Listing{});
}

void Client::serve(const request::Outlast&) {
  tree_.when_idle([tell = tell_later()] { tell(notice::Listing{}); });
}

}  // namespace libdpm::rte
