#include "comm/transport/network.hpp"

#include "comm/transport/switchboard.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

// A job says Goodbye on all its links before any of its ranks exits, so this need only cover the way here.
constexpr Seconds goodbye_delay(0.5);

void abandon(HookedList<Shipment>& shipments, const Error& error) {
  while (!shipments.empty()) {
    Shipment& shipment = shipments.front();
    shipments.pop_front();
    shipment.shipped(&error);
  }
}

}  // namespace

Network::Network(Monitor& monitor, ProcessName self, Client& client)
    : monitor_(monitor),
      client_(client),
      self_(self),
      helper_(monitor),
      own_job_(job(self.job)),
      switchboard_(std::make_unique<Switchboard>(*this)) {}

Network::~Network() = default;

void Network::stop() {
  helper_.stop();
  const Locked locked(monitor_);
  suspicions_.clear();
  while (!running_.empty()) {
    const std::shared_ptr<Job> job = running_.begin()->second;
    job->verdict = Job::State::finalized;
    close(*job);
  }
  switchboard_->close();
}

std::shared_ptr<Job> Network::known_job(JobId id) const {
  const auto known = jobs_.find(id);
  return known == jobs_.end() ? nullptr : known->second.lock();
}

std::shared_ptr<Job> Network::job(JobId id) {
  if (auto known = known_job(id)) return known;
  auto job = std::make_shared<Job>(*this, id);
  jobs_[id] = running_[id] = job;
  return job;
}

std::vector<std::shared_ptr<Job>> Network::ended_jobs() const {
  std::vector<std::shared_ptr<Job>> ended;
  for (const auto& [id, job] : jobs_) {
    if (!running_.contains(id)) ended.push_back(job.lock());
  }
  return ended;
}

bool Network::send_slowly(Peer& peer, Shipment& shipment) {
  if (peer.name != self_) {
    peer.backlog.push_back(shipment);
    attend_to(peer);
    return false;
  }
  Peer::Early packet{shipment.header, shipment.header_size == sizeof(Header), Bytes(shipment.buffer.size())};
  shipment.buffer.pack(0, packet.bytes);
  packet.size = packet.bytes.size();
  peer.early.emplace(shipment.header.sequence, std::move(packet));
  unsettle(peer);
  return true;
}

void Network::attend_to(Peer& peer) {
  if (peer.name == self_ || !peer.job.is_running() || std::exchange(peer.is_attended_to, true)) return;
  const bool dials = peer.link == nullptr && !std::exchange(peer.is_dialled, true);
  helper_.loop().post([this, job = std::weak_ptr(peer.job.shared_from_this()), &peer, dials] {
    std::unique_lock lock(monitor_);
    const std::shared_ptr<Job> alive = job.lock();
    if (!alive || !alive->is_running()) return;
    peer.is_attended_to = false;
    if (dials) switchboard_->dial(peer);
    switchboard_->send_backlog(peer, lock);
  });
}

void Network::receive(Job& job, ByteView header_bytes, Payload&& payload) {
  Header header;
  const bool has_route = header_bytes.size() == sizeof header;
  if (!has_route && header_bytes.size() != short_header_size) [[unlikely]]
    return refuse_packet(job);
  std::memcpy(static_cast<void*>(&header), header_bytes.data(), short_header_size);
  if (has_route) std::memcpy(&header.route, header_bytes.data() + short_header_size, sizeof header.route);
  Peer& peer = job.peer(header.sender);
  // A rendezvous is held in any case, so that it is neither fetched nor dropped from inside UCX's callback.
  if (header.sequence != peer.next_in || payload.rendezvous) return hold(peer, header, has_route, std::move(payload));
  deliver(peer, header, has_route, std::move(payload));
  if (!peer.early.empty()) unsettle(peer);
}

[[gnu::noinline]] void Network::refuse_packet(Job& job) { end(job, Job::State::failed, "it sent a malformed packet"); }

[[gnu::noinline]] void Network::unsettle(Peer& peer) {
  unsettled_.push_back(&peer);
  monitor_.schedule(*this);
}

void Network::deliver(Peer& peer, const Header& header, bool has_route, Payload&& payload) {
  ++peer.next_in;
  if (has_route) {
    peer.route_in = header.route;
    peer.context_in = nullptr;
  }
  client_.deliver(peer, header, std::move(payload));
}

[[gnu::noinline]] void Network::hold(Peer& peer, const Header& header, bool has_route, Payload&& payload) {
  peer.early.emplace(header.sequence, Peer::Early{header, has_route, Bytes(payload.bytes.begin(), payload.bytes.end()),
                                                  std::move(payload.rendezvous), payload.size});
  if (header.sequence == peer.next_in) unsettle(peer);
}

void Network::run() {
  while (!unsettled_.empty()) {
    Peer& peer = *unsettled_.back();
    unsettled_.pop_back();
    while (auto node = peer.early.extract(peer.next_in)) {
      Peer::Early& packet = node.mapped();
      deliver(peer, packet.header, packet.has_route, {packet.bytes, std::move(packet.rendezvous), packet.size});
    }
  }
}

void Network::end(Job& job, Job::State verdict, const std::string& cause) {
  if (!job.is_running()) return;
  if (job.verdict) {
    if (verdict == Job::State::finalized) job.verdict = verdict;
    return;
  }
  job.verdict = verdict;
  job.cause = cause;
  // Until conclude() has run, the list of running jobs keeps the record alive.
  helper_.loop().post([this, &job] { conclude(job.shared_from_this()); });
}

void Network::suspect(Job& job, const std::string& cause) {
  helper_.loop().post([this, id = job.id, cause] {
    const auto [suspicion, is_new] = suspicions_.try_emplace(id, helper_.loop());
    if (!is_new) return;
    suspicion->second.start(goodbye_delay, [this, id, cause] {
      suspicions_.erase(id);
      const Locked locked(monitor_);
      if (const auto suspect = known_job(id)) end(*suspect, Job::State::failed, cause);
    });
  });
}

void Network::conclude(std::shared_ptr<Job> job) {
  switchboard_->drain(*job);
  const Locked locked(monitor_);
  for (const auto& worker : job->workers) {
    while (worker && worker->progress()) monitor_.run_chores();
  }
  monitor_.run_chores();
  switchboard_->spread_news(*job);
  close(*job);
  rte::trace("{}", job->error().what());
  job.reset();
}

void Network::close(Job& job) {
  job.state = *job.verdict;
  switchboard_->hang_up(job);
  for (auto& worker : job.workers) {
    if (!worker) continue;
    helper_.remove(*worker);
    std::exchange(worker, nullptr)->shut_down();
  }
  const Error error = job.error();
  abandon(job.in_flight, error);
  for (auto& [rank, peer] : job.peers) {
    peer.endpoint = nullptr;
    peer.early.clear();
    abandon(peer.backlog, error);
  }
  client_.job_ended(job);
  monitor_.announce();
  monitor_.run_chores();
  running_.erase(job.id);
}

}  // namespace libdpm::comm
