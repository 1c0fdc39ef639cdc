#include "comm/transport/switchboard.hpp"

#include <unistd.h>

#include <algorithm>

#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/base/settings.hpp"
#include "rte/launch/pmi_abort.hpp"

namespace libdpm::comm {
namespace {

link::JobEnded news_of(const Job& job) { return {job.id, job.verdict == Job::State::failed, job.cause}; }

}  // namespace

Switchboard::Switchboard(Network& network) : network_(network), link_timeout_(rte::settings::link_timeout.seconds()) {
  door_.emplace(network.helper().loop(),
                [this](std::unique_ptr<rte::Channel> channel, ByteView frame) { answer(std::move(channel), frame); });
  own_ = {network.self(), door_->address(), rte::Secret::generate()};
  // Contacts and port names have a fixed size. A host with more addresses than fit needs DPM_INTERFACE anyway.
  std::size_t length = 0;
  std::erase_if(own_.address.ips, [&](const std::string& ip) { return (length += ip.size() + 8) > 140; });
  network.own_job().contacts[own_.name.rank] = own_;
}

Link& Switchboard::add_link() {
  const auto place = links_.emplace(links_.end());
  place->place_ = place;
  return *place;
}

void Switchboard::dial(Peer& peer) {
  const auto contact = peer.job.contacts.find(peer.name.rank);
  if (contact == peer.job.contacts.end()) {
    if (network_.client().locate(peer)) return;
    return network_.end(peer.job, Job::State::failed, fmt::format("the address of rank {} is unknown", peer.name.rank));
  }
  call(contact->second, nullptr, [this, name = peer.name](const std::string& reason) {
    const std::shared_ptr<Job> job = network_.known_job(name.job);
    if (job) network_.suspect(*job, fmt::format("rank {} cannot be reached: {}", name.rank, reason));
  });
}

void Switchboard::call(const Contact& contact, std::function<void(Peer&)> welcomed,
                       std::function<void(const std::string&)> failed) {
  rte::trace("calling {}", to_string(contact.name));
  Link& link = add_link();
  link.welcomed_ = std::move(welcomed);
  link.failed_ = std::move(failed);
  const auto connected = [this, &link, secret = contact.secret](std::unique_ptr<rte::Channel> channel) {
    link.channel_ = std::move(channel);
    listen_to(link);
    link.send(link::Hello{secret, own_});
  };
  link.dial_.emplace(network_.helper().loop(), contact.address, link_timeout_, connected,
                     [this, &link](const std::string& reason) { lost(link, reason); });
}

void Switchboard::answer(std::unique_ptr<rte::Channel> channel, ByteView first_frame) {
  const link::Frame frame = link::decode(first_frame);
  const auto* hello = std::get_if<link::Hello>(&frame);
  if (hello == nullptr) return;
  std::unique_lock lock(network_.monitor());
  if (hello->secret != own_.secret && !network_.client().admits(hello->secret)) {
    return channel->send(link::encode(link::Refusal{"it is closed"}));
  }
  if (const auto job = network_.known_job(hello->caller.name.job); job && !job->is_running()) {
    return channel->send(link::encode(link::Refusal{"its process has given this job up for dead"}));
  }
  Link& link = add_link();
  link.channel_ = std::move(channel);
  link.channel_->trust();
  listen_to(link);
  link.send(link::Welcome{own_});
  establish(link, hello->caller);
  send_backlog(*link.peer_, lock);
}

void Switchboard::listen_to(Link& link) {
  const auto received = [this, &link](ByteView bytes) {
    const link::Frame frame = link::decode(bytes);
    std::unique_lock lock(network_.monitor());
    handle(link, frame, lock);
  };
  link.channel_->redirect(received, [this, &link](const std::string& reason) { lost(link, reason); });
}

void Switchboard::establish(Link& link, const Contact& other) {
  const std::shared_ptr<Job> job = network_.job(other.name.job);
  if (!job->is_running()) fail(Failure::other, "{}", job->error().what());
  rte::trace("linked with {}", to_string(other.name));
  job->contacts[other.name.rank] = other;
  ++job->open_links;
  Peer& peer = job->peer(other.name.rank);
  link.peer_ = &peer;
  if (peer.link == nullptr) peer.link = &link;
  // A round trip between hosts costs as much as copying this many bytes.
  if (other.address.host != own_.address.host) peer.eager_limit = 64 << 10;
  if (said_goodbye_) link.send(link::Goodbye{});
  if (job->id == own_.name.job) {
    for (const std::shared_ptr<Job>& ended : network_.ended_jobs()) link.send(news_of(*ended));
  }
  network_.client().linked(peer);
  if (link.welcomed_) link.welcomed_(peer);
  network_.monitor().announce();
}

void Switchboard::handle(Link& link, const link::Frame& frame, std::unique_lock<Monitor>& lock) {
  if (link.peer_ == nullptr) {
    if (const auto* refusal = std::get_if<link::Refusal>(&frame)) fail(Failure::other, "{}", refusal->reason);
    const auto* welcome = std::get_if<link::Welcome>(&frame);
    if (welcome == nullptr) fail(Failure::other, "it did not answer with a welcome");
    establish(link, welcome->host);
    return send_backlog(*link.peer_, lock);
  }
  Peer& peer = *link.peer_;
  std::visit(Overloaded{
                 [&](const link::Packet& packet) {
                   network_.receive(peer.job, packet.header, {.bytes = packet.payload, .size = packet.payload.size()});
                 },
                 [&](const link::WorkerAddress& worker) { wire_up(peer, &worker.address, lock); },
                 [&](const link::Goodbye&) { network_.end(peer.job, Job::State::finalized, ""); },
                 [&](const link::JobEnded& news) {
                   const auto job = network_.known_job(news.job);
                   if (job)
                     network_.end(*job, news.has_failed ? Job::State::failed : Job::State::finalized, news.cause);
                 },
                 [&](const link::Abort& order) { obey_abort(peer, order.code); },
                 [](const auto&) { fail(Failure::other, "it greeted twice"); },
             },
             frame);
}

void Switchboard::lost(Link& link, const std::string& reason) {
  const Locked locked(network_.monitor());
  if (link.peer_ == nullptr) {
    link.failed_(reason);
    network_.monitor().announce();
  } else {
    const Peer& peer = *link.peer_;
    network_.end(peer.job, Job::State::failed,
                 fmt::format("rank {} ended without MPI_Finalize, or is cut off ({})", peer.name.rank, reason));
  }
  remove(link);
}

void Switchboard::remove(Link& link) {
  if (Peer* peer = link.peer_) {
    --peer->job.open_links;
    if (peer->link == &link) peer->link = nullptr;
    peer->is_dialled = true;
  }
  links_.erase(link.place_);
}

void Switchboard::drain(Job& job) {
  // Reading a link may remove it, but no other.
  for (auto next = links_.begin(); next != links_.end();) {
    Link& link = *next++;
    if (link.peer_ != nullptr && &link.peer_->job == &job) link.channel_->drain();
  }
}

void Switchboard::spread_news(const Job& job) {
  // A launcher may take seconds to end the rest of a job, so its ranks tell everyone at once that it is broken. News of
  // another job stays in ours: we may only be cut off from it.
  const bool is_own = job.id == own_.name.job;
  if (is_own && job.verdict == Job::State::finalized) return;
  for (Link& link : links_) {
    if (link.peer_ != nullptr && (is_own || link.peer_->name.job == own_.name.job)) link.send(news_of(job));
  }
}

void Switchboard::hang_up(Job& job) {
  for (auto next = links_.begin(); next != links_.end();) {
    Link& link = *next++;
    if (link.peer_ == nullptr || &link.peer_->job != &job) continue;
    // Another rank of a finalizing job may not have said its own Goodbye yet, and must not think that we have died.
    if (job.state == Job::State::finalized) link.send(link::Goodbye{});
    remove(link);
  }
}

void Switchboard::say_goodbye() {
  said_goodbye_ = true;
  for (Link& link : links_) {
    if (link.peer_ != nullptr) link.send(link::Goodbye{});
  }
}

void Switchboard::send_abort(std::span<const JobId> jobs, int code) {
  for (Link& link : links_) {
    if (link.peer_ != nullptr && std::ranges::count(jobs, link.peer_->name.job) > 0) link.send(link::Abort{code});
  }
}

void Switchboard::obey_abort(const Peer& sender, int code) {
  if (sender.name.job != own_.name.job) {
    rte::report(fmt::format("{} called MPI_Abort with code {}", to_string(sender.name), code));
  }
  send_abort(std::span(&own_.name.job, 1), code);
  // This thread must not call the host. The launcher ends the ranks that we have no link to.
  rte::abort_over_pmi(code);
  _exit(code);
}

bool Switchboard::is_flushed() const {
  return std::ranges::all_of(links_, [](const Link& link) { return !link.channel_ || link.channel_->backlog() == 0; });
}

void Switchboard::close() {
  links_.clear();
  door_.reset();
  fabrics_.clear();
}

}  // namespace libdpm::comm
