#include "comm/connection/network.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>

#include "comm/connection/connection_manager.hpp"
#include "rte/base/log.hpp"
#include "rte/base/memory_reserve.hpp"
#include "rte/launch/pmi_abort.hpp"

namespace libdpm::comm {
namespace {

// A job says Goodbye on all its links before any of its ranks exits, so this need only cover the way here.
constexpr Seconds goodbye_delay(0.5);
// An idle link lasts for one or two of these, so a client that connects again at once finds it open.
constexpr Seconds sweep_interval(0.02);
constexpr Seconds review_interval(0.05);
// When one rank dies its process manager kills the rest, and their links may be the first that are seen to close. The
// manager knows which it was, and says so within a millisecond or two. Of a rank that is only cut off it says nothing.
constexpr Seconds manager_patience(0.1);
constexpr Seconds manager_look_interval(2e-4);

link::JobEnded news_of(const Job& job) { return {job.id, job.verdict == Job::State::failed, job.cause}; }

}  // namespace

Network::Network(Monitor& monitor, ProcessName self, Client& client)
    : monitor_(monitor),
      client_(client),
      self_(self),
      helper_(monitor),
      own_job_(job(self.job)),
      connection_manager_(std::make_unique<ConnectionManager>(*this)) {
  rte::restore_memory_reserve();
}

Network::~Network() = default;

void Network::stop() {
  // What has been posted comes first, such as a last word to the process manager.
  on_helper([] {});
  helper_.stop();
  const Locked locked(monitor_);
  for (const auto& [id, known] : std::map(jobs_)) {
    const std::shared_ptr<Job> job = known.lock();
    if (!job || !job->is_running()) continue;
    job->verdict = Job::State::finalized;
    close(*job);
  }
  connection_manager_->close();
  helper_.close_transports();
}

const Contact& Network::own_contact() const { return connection_manager_->own_contact(); }

void Network::on_helper(const std::function<void()>& work) {
  std::packaged_task<void()> task([&] {
    const Locked locked(monitor_);
    work();
  });
  std::future<void> done = task.get_future();
  helper_.loop().post([task = std::make_shared<decltype(task)>(std::move(task))] { (*task)(); });
  done.get();
}

void Network::later(Seconds delay, std::function<void()> work) {
  const auto entry = postponed_.emplace(postponed_.end(), helper_.loop(), std::move(work));
  const auto run = [this, entry] {
    const Locked locked(monitor_);
    entry->work();
    postponed_.erase(entry);
  };
  if (delay == Seconds()) return helper_.loop().post(run);
  helper_.loop().post([entry, delay, run] { entry->timer.start(delay, run); });
}

std::shared_ptr<Job> Network::known_job(JobId id) const {
  const auto known = jobs_.find(id);
  return known == jobs_.end() ? nullptr : known->second.lock();
}

std::shared_ptr<Job> Network::job(JobId id) {
  if (auto known = known_job(id)) return known;
  auto job = std::make_shared<Job>(*this, id);
  jobs_[id] = job;
  return job;
}

void Network::for_each_peer(const std::function<void(Peer&)>& visit) const {
  for (const auto& [id, job] : jobs_) {
    for (auto& [rank, peer] : job.lock()->peers) visit(peer);
  }
}

std::vector<PeerRef> Network::peers() const {
  std::vector<PeerRef> all;
  for_each_peer([&](Peer& peer) { all.emplace_back(&peer); });
  return all;
}

void Network::linked(Peer& peer) {
  if (said_goodbye_) peer.connection.send_frame(link::Goodbye{});
  if (peer.name.job == self_.job) {
    for (const auto& [id, known] : jobs_) {
      if (const auto job = known.lock(); !job->is_running()) peer.connection.send_frame(news_of(*job));
    }
  }
  client_.linked(peer);
  monitor_.announce();
}

void Network::sweep_later(Peer& peer) {
  peer.was_idle_ = false;
  if (!peer.is_linked()) idle_.push_back(peer);
  if (!std::exchange(is_sweep_due_, true)) later(sweep_interval, [this] { sweep(); });
}

void Network::sweep() {
  HookedList<Peer> candidates;
  candidates.swap(idle_);
  while (!candidates.empty()) {
    Peer& peer = pop_front(candidates);
    if (peer.is_in_use() || peer.name == self_) continue;
    peer.is_watched_ = false;
    if (peer.connection.is_dormant()) {
      const std::shared_ptr<Job> job = peer.job_record_;
      job->peers.erase(peer.name.rank);
    } else if (!std::exchange(peer.was_idle_, true) || !peer.connection.close_if_idle()) {
      if (!peer.is_linked()) idle_.push_back(peer);
    }
  }
  is_sweep_due_ = !idle_.empty();
  if (is_sweep_due_) later(sweep_interval, [this] { sweep(); });
}

void Network::review_budget_later() {
  if (!std::exchange(is_review_due_, true)) later(review_interval, [this] { review_budget(); });
}

void Network::review_budget() {
  is_review_due_ = false;
  if (!budget_.review(review_interval, client_.has_been_waiting())) client_.starve();
  if (budget_.is_throttling()) review_budget_later();
}

void Network::end(Job& job, Job::State verdict, const std::string& cause) {
  if (!job.is_running()) return;
  if (job.verdict) {
    if (verdict == Job::State::finalized) job.verdict = verdict;
    return;
  }
  job.verdict = verdict;
  job.cause = cause;
  later({}, [this, ending = job.shared_from_this()] { conclude(ending, deadline_after(manager_patience)); });
}

void Network::suspect(Peer& peer, const std::string& cause) {
  later(goodbye_delay, [this, suspect = PeerRef(&peer), cause] {
    if (!suspect->connection.is_open()) end(suspect->job, Job::State::failed, cause);
  });
}

void Network::conclude(const std::shared_ptr<Job>& job, Deadline for_manager) {
  // Delivering a packet may add peers.
  std::vector<Peer*> peers;
  for (auto& [rank, peer] : job->peers) peers.push_back(&peer);
  for (Peer* peer : peers) peer->connection.drain();
  monitor_.run_chores();

  if (job->verdict == Job::State::failed && job->managers_cause) {
    const std::optional<std::string> cause = job->managers_cause();
    if (!cause && Clock::now() < for_manager) {
      return later(manager_look_interval, [=, this] { conclude(job, for_manager); });
    }
    job->cause = cause.value_or(job->cause);
  }
  spread_news(*job);
  close(*job);
  rte::trace("{}", job->error().what());
}

void Network::spread_news(const Job& job) {
  // A launcher may take seconds to end the rest of a job, so its ranks tell everyone at once that it is broken. News of
  // another job stays in ours: we may only be cut off from it.
  const auto tell = [&](Peer& peer) {
    if (peer.name != self_) peer.connection.send_frame(news_of(job));
  };
  if (job.id != self_.job) {
    for (auto& [rank, peer] : own_job_->peers) tell(peer);
  } else if (job.verdict == Job::State::failed) {
    for_each_peer(tell);
  }
}

void Network::close(Job& job) {
  job.state = *job.verdict;
  const Error error = job.error();
  // A rank of that job may not have heard how it ends, and must not think that we have died.
  const link::Frame last_word =
      job.state == Job::State::failed ? link::Frame(link::HangUp{job.cause}) : link::Goodbye{};
  std::vector<PeerRef> peers;
  for (auto& [rank, peer] : job.peers) peers.emplace_back(&peer);
  for (const PeerRef& peer : peers) {
    peer->connection.send_frame(last_word);
    peer->connection.end(error);
    if (std::exchange(peer->informant, nullptr)) peer->connection.dial_failed(error.what());
  }
  client_.job_ended(job);
  job.until_disconnect.reset();
  job.managers_cause = nullptr;
  job.listener.reset();
  monitor_.announce();
  monitor_.run_chores();
}

void Network::say_goodbye() {
  said_goodbye_ = true;
  for_each_peer([&](Peer& peer) {
    if (peer.name != self_) peer.connection.send_frame(link::Goodbye{});
  });
}

void Network::send_abort(std::span<const JobId> jobs, int code) {
  for_each_peer([&](Peer& peer) {
    if (peer.name != self_ && std::ranges::count(jobs, peer.name.job) > 0)
      peer.connection.send_frame(link::Abort{code});
  });
}

void Network::obey_abort(const Peer& sender, int code) {
  if (sender.name.job != self_.job) {
    rte::report(fmt::format("{} called MPI_Abort with code {}", to_string(sender.name), code));
  }
  send_abort(std::span(&self_.job, 1), code);
  // This thread may be the helper, which must not call the native MPI. The launcher ends the ranks that have no link.
  rte::abort_over_pmi(code);
  _exit(code);
}

bool Network::is_flushed() const {
  bool is_flushed = true;
  for_each_peer([&](Peer& peer) { is_flushed &= peer.connection.is_flushed(); });
  return is_flushed;
}

}  // namespace libdpm::comm
