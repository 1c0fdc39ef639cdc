// How this process comes to know that others have ended, and whom it tells.

#include <unistd.h>

#include <algorithm>

#include "comm/connection/network.hpp"
#include "rte/base/log.hpp"
#include "rte/workarounds/hydra.hpp"

namespace libdpm::comm {
namespace {

// A job says Goodbye on all its links before any of its ranks exits, so this need only cover the way here.
constexpr Seconds goodbye_delay(0.5);
// When one rank dies its process manager kills the rest, and their links may be the first that are seen to close. The
// manager knows which it was, and says so within a millisecond or two. Of a rank that is only cut off it says nothing.
constexpr Seconds manager_patience(0.1);
constexpr Seconds recheck_interval(2e-4);
/// Longer than it takes to conclude that a process which refuses a call has failed.
constexpr Seconds catching_up_patience = 2 * goodbye_delay;
constexpr std::size_t failures_remembered = 64;

/// Those that this process has a record of.
std::vector<PeerRef> peers_in(Job& job, int domain_rank) {
  std::vector<PeerRef> peers;
  if (domain_rank == whole_job) {
    for (auto& [rank, peer] : job.peers) peers.emplace_back(&peer);
  } else if (const auto known = job.peers.find(domain_rank); known != job.peers.end()) {
    peers.emplace_back(&known->second);
  }
  return peers;
}

/// Failures take effect in the order in which they become known, except one that waits for its manager's word.
bool awaits_managers_cause(const Job& job) {
  const auto ending = job.endings.find(whole_job);
  return job.managers_cause && ending != job.endings.end() && ending->second.verdict == Job::State::failed;
}

}  // namespace

void Network::end(ProcessName process, Job::State verdict, const std::string& cause) {
  const ProcessName domain = failure_domain_of(process);
  const std::shared_ptr<Job> job = known_job(domain.job);
  if (!job || domain == self_) return;
  const auto [entry, is_news] = job->endings.try_emplace(domain.rank, Job::Ending{verdict, cause});
  if (is_news) {
    later({}, [=, this] { conclude(job, domain.rank, deadline_after(manager_patience)); });
  } else if (verdict == Job::State::finalized && !entry->second.is_concluded) {
    entry->second.verdict = verdict;
  }
}

void Network::hear(const link::Ended& news) {
  if (is_supervised(news.domain)) return;
  end(news.domain, news.has_failed ? Job::State::failed : Job::State::finalized, news.cause);
}

void Network::lost(Peer& peer, const std::string& cause) {
  is_supervised(peer.name) ? suspect(peer, cause) : presume_failed(peer.name, cause);
}

void Network::suspect(Peer& peer, const std::string& cause) {
  later(goodbye_delay, [this, suspect = PeerRef(&peer), cause] {
    if (!suspect->connection.is_open()) presume_failed(suspect->name, cause);
  });
}

void Network::presume_failed(ProcessName process, const std::string& cause) {
  // Others hang up on a rank that has left, and its own job goes on and would believe it.
  if (said_goodbye_ && is_resilient(self_.job)) return;
  if (!is_supervised(process)) return end(process, Job::State::failed, cause);
  if (!own_job_->endings.contains(process.rank)) process_manager_->report_unreachable(process.rank, cause);
}

void Network::catch_up_with(Peer& peer, std::vector<ProcessName> failures) {
  peer.failures_seen_ = std::move(failures);
  peer.catching_up_until_ = deadline_after(catching_up_patience);
}

bool Network::lags_behind(const Peer& peer) const {
  return Clock::now() < peer.catching_up_until_ && std::ranges::any_of(peer.failures_seen_, [this](ProcessName domain) {
           const std::shared_ptr<Job> job = known_job(domain.job);
           return job && job->is_running(domain.rank);
         });
}

void Network::once_caught_up(Peer& peer, std::function<void()> work) {
  if (!lags_behind(peer)) return work();
  later(recheck_interval, [this, held = PeerRef(&peer), work = std::move(work)] { once_caught_up(*held, work); });
}

void Network::conclude(const std::shared_ptr<Job>& job, int domain_rank, Deadline for_manager) {
  const std::vector<PeerRef> peers = peers_in(*job, domain_rank);
  for (const PeerRef& peer : peers) peer->connection.drain();
  progress_lock_.run_deferred_calls();

  Job::Ending& ending = job->endings.at(domain_rank);
  bool waits = false;
  if (ending.verdict == Job::State::finalized) {
    // A failure may be why it has finalized, and then comes first.
    waits = std::ranges::any_of(peers, [this](const PeerRef& peer) { return lags_behind(*peer); }) ||
            std::ranges::any_of(jobs_, [](const auto& other) { return awaits_managers_cause(*other.second.lock()); });
  } else if (job->managers_cause) {
    const std::optional<std::string> cause = job->managers_cause();
    waits = !cause && Clock::now() < for_manager;
    ending.cause = cause.value_or(ending.cause);
  }
  if (waits) return later(recheck_interval, [=, this] { conclude(job, domain_rank, for_manager); });

  const link::Ended news{{job->id, domain_rank}, ending.verdict == Job::State::failed, ending.cause};
  if (news.has_failed) recent_failures_.push_back(news.domain);
  if (recent_failures_.size() > failures_remembered) recent_failures_.erase(recent_failures_.begin());
  spread(news);
  close(*job, domain_rank);
  rte::trace("{}", job->error(domain_rank).what());
}

// News of another job stays in ours: we may only be cut off from it. A launcher may take seconds to end the rest of an
// ordinary job, so its ranks tell everyone at once that it is broken. Those of a resilient job pass on to other jobs
// what their process manager has told them.
bool Network::is_told(const Peer& peer, JobId about) const {
  if (peer.name == self_) return false;
  if (about != self_.job) return peer.name.job == self_.job;
  return is_resilient(about)
             ? peer.name.job != about
             : own_job_->endings.contains(whole_job) && own_job_->endings.at(whole_job).verdict == Job::State::failed;
}

void Network::spread(const link::Ended& news) {
  const link::Frame frame = link::News{{news}};
  const auto tell = [&](Peer& peer) {
    if (is_told(peer, news.domain.job)) peer.connection.send_frame(frame);
  };
  if (news.domain.job == self_.job) return for_each_peer(tell);
  for (auto& [rank, peer] : own_job_->peers) tell(peer);
}

void Network::bring_up_to_date(Peer& peer) {
  if (said_goodbye_) peer.connection.send_frame(link::Goodbye{});
  link::News news;
  for (const auto& [id, job] : jobs_) {
    if (is_told(peer, id)) job.lock()->append_news(news.ends);
  }
  if (!news.ends.empty()) peer.connection.send_frame(news);
}

void Network::close(Job& job, int domain_rank) {
  Job::Ending& ending = job.endings.at(domain_rank);
  ending.is_concluded = true;
  if (domain_rank == whole_job) job.state = ending.verdict;
  const Error error = job.error(domain_rank);
  // A rank of that job may not have heard how it ends, and must not think that we have died.
  const link::Frame last_word =
      job.state == Job::State::finalized ? link::Frame(link::Goodbye{}) : link::HangUp{ending.cause};
  for (const PeerRef& peer : peers_in(job, domain_rank)) {
    peer->connection.send_frame(last_word);
    peer->connection.end(error);
    const bool is_sought = std::exchange(peer->informant, nullptr) || std::exchange(peer->is_looked_up_, false);
    if (is_sought) peer->connection.dial_failed(error.what());
  }
  client_.ended(job, domain_rank);
  if (domain_rank == whole_job) {
    job.until_disconnect.reset();
    job.managers_cause = nullptr;
    job.listener.reset();
  } else if (job.until_disconnect && job.until_disconnect->name.rank == domain_rank) {
    job.until_disconnect.reset();
  }
  progress_lock_.announce();
  progress_lock_.run_deferred_calls();
}

void Network::say_goodbye() {
  said_goodbye_ = true;
  if (process_manager_ != nullptr) process_manager_->report_leaving();
  for_each_peer([&](Peer& peer) {
    if (peer.name != self_) peer.connection.send_frame(link::Goodbye{});
  });
}

void Network::close_all_jobs() {
  for (const auto& [id, known] : std::map(jobs_)) {
    const std::shared_ptr<Job> job = known.lock();
    if (!job || !job->is_running()) continue;
    if (is_resilient(id)) {
      for (const PeerRef& peer : peers_in(*job, whole_job)) {
        if (!peer->is_running()) continue;
        job->endings[peer->name.rank] = {Job::State::finalized};
        close(*job, peer->name.rank);
      }
    } else {
      job->endings[whole_job] = {Job::State::finalized};
      close(*job, whole_job);
    }
  }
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
  if (process_manager_ != nullptr) process_manager_->report_abort(code);
  send_abort(std::span(&self_.job, 1), code);
  // This thread may be the helper, which must not call the native MPI. The launcher ends the ranks that have no link.
  rte::abort_over_pmi(code);
  _exit(code);
}

}  // namespace libdpm::comm
