#include "rte/manager/client.hpp"

#include <fcntl.h>

#include <csignal>

#include "rte/base/log.hpp"

namespace libdpm::rte {
namespace {

void tell(Channel& channel, const ManagerNotice& notice) { channel.send(to_frame(notice)); }

}  // namespace

Client::Client(Tree& tree, Descriptor socket, Callback changed)
    : tree_(tree), changed_(std::move(changed)), standby_(tree) {
  channel_ = std::make_shared<Channel>(
      tree.loop, std::move(socket),
      [this](ByteView frame) {
        ManagerRequest request = read_request(frame);
        std::visit([this](auto& specific) { serve(specific); }, request);
      },
      [this](const std::string&) {
        gone_ = true;
        tree_.loop.post(changed_);
      });
  channel_->trust();
  channel_->accept_attachments();
}

Client::~Client() {
  for (const auto& [ticket, id] : jobs_) {
    Job* job = tree_.find(id);
    if (job == nullptr) continue;
    job->observe(nullptr);
    if (!job->is_confirmed()) job->cancel("the process that asked for it has gone");
  }
}

void Client::linger() { fcntl(channel_->socket(), F_DUPFD_CLOEXEC, 0); }

std::shared_ptr<const StandardStreams> Client::take_streams() {
  std::vector<Descriptor> attached = channel_->take_attachment();
  const auto streams = std::make_shared<StandardStreams>();
  if (attached.size() != streams->size())
    fail(Failure::spawn, "the process manager cannot take the standard streams: {}", system_message(EMFILE));
  std::move(attached.begin(), attached.end(), streams->begin());
  return streams;
}

Job& Client::start_or_unpark(request::Launch& launch, const std::shared_ptr<const StandardStreams>& streams) {
  Placement placement = tree_.ledger.place(launch.order.spec);
  if (launch.order.spec.layout.display) write_text((*streams)[STDERR_FILENO], describe(launch.order.spec, placement));
  if (Job* parked = standby_.take(launch.order, placement, *streams)) {
    trace("job {} was standing by", to_string(parked->model().id));
    parked->assign_parent(std::move(launch.parent_port), std::move(placement.lease));
    return *parked;
  }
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
    auto streams = take_streams();
    if (!welcomed_) tell(*channel_, notice::Welcome{tree_.folder()});
    welcomed_ = true;
    tree_.shared_ledger.find_keeper(launch.order);
    queued_[ticket] = {std::move(launch), std::move(streams)};
  } catch (const Error& error) {
    return refuse(ticket, error.what());
  }
  tree_.shared_ledger.in_turn([this, alive = std::weak_ptr(channel_), ticket] {
    if (!alive.expired()) launch_queued(ticket);
  });
}

void Client::launch_queued(Ticket ticket) {
  const auto queued = queued_.extract(ticket);
  if (!queued || gone_ || tree_.is_closing) return;
  try {
    Job& job = start_or_unpark(queued.mapped().launch, queued.mapped().streams);
    jobs_[ticket] = job.model().id;
    job.observe([this, ticket](const JobStatus& status) {
      tell(*channel_, notice::Update{ticket, status});
      if (status.ended) jobs_.erase(ticket);
    });
  } catch (const Error& error) {
    refuse(ticket, error.what());
  }
}

void Client::refuse(Ticket ticket, const std::string& cause) {
  tell(*channel_, notice::Update{ticket, {.failure = Error(Failure::spawn, cause), .exit_code = 1, .ended = true}});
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
  if (Job* job = job_for(signal.ticket)) job->signal(signal.number);
}

void Client::serve(const request::Arrive& arrival) {
  Job* job = tree_.find(arrival.name.job);
  if (job == nullptr) fail(Failure::other, "no such job");
  job->rank_arrived(arrival.name.rank, arrival.pid, [weak = std::weak_ptr(channel_)](const std::string& port) {
    if (const auto channel = weak.lock()) tell(*channel, notice::Parent{port});
  });
}

void Client::serve(const request::Dismiss&) {
  dismissed_ = true;
  tree_.loop.post(changed_);
}

void Client::serve(const request::List&) {
  notice::Listing listing{.slots = tree_.ledger.account(true)};
  for (const auto& [id, job] : tree_.jobs()) {
    if (job->status().ended) continue;
    ListedJob& listed = listing.jobs.emplace_back(
        ListedJob{job->status(), job->order().parent, {}, job->is_parked(), job->has_waiting_parent()});
    for (const ProgramSpec& program : job->order().spec.programs) listed.commands.push_back(program.arguments);
  }
  tell(*channel_, listing);
}

void Client::serve(const request::Kill& kill) {
  Job* job = tree_.find(kill.job);
  if (job != nullptr && kill.signal) job->signal(*kill.signal);
  if (job != nullptr && !kill.signal) job->fail("it was ended by dpm kill", 128 + SIGKILL);
  serve(request::List{});
}

void Client::serve(const request::Release& release) {
  for (const JobId id : release.children) {
    const Job* job = tree_.find(id);
    if (job == nullptr) continue;
    const std::optional<ProcessName>& parent = job->order().parent;
    if (parent && parent->job == release.parent) tree_.ledger.release(job->placement().lease);
  }
  tell(*channel_, notice::Listing{});
}

void Client::serve(const request::Outlast&) {
  tree_.when_idle([weak = std::weak_ptr(channel_)] {
    if (const auto channel = weak.lock()) tell(*channel, notice::Listing{});
  });
}

}  // namespace libdpm::rte
