#include "comm/connection/network.hpp"

#include <future>

#include "comm/connection/connection_manager.hpp"
#include "rte/base/memory_reserve.hpp"

namespace libdpm::comm {
namespace {

// An idle link lasts for one or two of these, so a client that connects again at once finds it open.
constexpr Seconds sweep_interval(0.02);
constexpr Seconds review_interval(0.05);

}  // namespace

Network::Network(ProgressLock& progress_lock, ProcessName self, Client& client)
    : progress_lock_(progress_lock),
      client_(client),
      self_(self),
      helper_(progress_lock),
      own_job_(job(self.job)),
      connection_manager_(std::make_unique<ConnectionManager>(*this)) {
  rte::restore_memory_reserve();
}

Network::~Network() = default;

void Network::stop() {
  // What has been posted comes first, such as a last word to the process manager.
  on_helper([] {});
  helper_.stop();
  const Locked locked(progress_lock_);
  close_all_jobs();
  connection_manager_->close();
  helper_.close_transports();
}

const BusinessCard& Network::own_card() const { return connection_manager_->own_card(); }

void Network::on_helper(const std::function<void()>& work) {
  std::packaged_task<void()> task([&] {
    const Locked locked(progress_lock_);
    work();
  });
  std::future<void> done = task.get_future();
  helper_.loop().post([task = std::make_shared<decltype(task)>(std::move(task))] { (*task)(); });
  done.get();
}

void Network::later(Seconds delay, std::function<void()> work) {
  const auto entry = postponed_.emplace(postponed_.end(), helper_.loop(), std::move(work));
  const auto run = [this, entry] {
    const Locked locked(progress_lock_);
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

bool Network::locate(Peer& peer) {
  if (!is_supervised(peer.name)) return client_.locate(peer);
  look_up(peer.name.rank);
  return peer.is_looked_up_ = true;
}

void Network::learn_card(const BusinessCard& card) {
  own_job_->cards.try_emplace(card.name.rank, card);
  progress_lock_.announce();
  const auto known = own_job_->peers.find(card.name.rank);
  if (known != own_job_->peers.end() && std::exchange(known->second.is_looked_up_, false)) {
    connection_manager_->dial(known->second);
  }
}

void Network::linked(Peer& peer) {
  bring_up_to_date(peer);
  client_.linked(peer);
  progress_lock_.announce();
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

bool Network::is_flushed() const {
  bool is_flushed = true;
  for_each_peer([&](Peer& peer) { is_flushed &= peer.connection.is_flushed(); });
  return is_flushed;
}

}  // namespace libdpm::comm
