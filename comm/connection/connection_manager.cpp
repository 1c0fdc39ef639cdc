#include "comm/connection/connection_manager.hpp"

#include <algorithm>

#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/net/silence.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::comm {
namespace {

/// No event tells when descriptors are free again.
constexpr Seconds attempt_interval(0.05);

/// Callers that queue at a port leave this many for the program, and for the links of the one that it is serving.
constexpr int descriptors_kept_from_callers = 32;

/// Business cards and port names have a fixed size. A host with more addresses than fit needs DPM_INTERFACE anyway.
rte::Address shortened(rte::Address address) {
  std::size_t length = 0;
  std::erase_if(address.ips, [&](const std::string& ip) { return (length += ip.size() + 8) > 140; });
  return address;
}

}  // namespace

ConnectionManager::ConnectionManager(Network& network)
    : network_(network),
      link_timeout_(rte::settings::link_timeout.seconds()),
      next_attempt_(network.helper().loop()),
      next_silence_check_(network.helper().loop()) {
  const auto knocked = [this](const std::unique_ptr<rte::Channel>& channel, ByteView frame) {
    answer(*channel, frame);
  };
  acceptor_.emplace(network.helper().loop(), knocked, [this] { return has_room(); });
  own_ = {network.self(), shortened(acceptor_->address()), rte::Secret::generate()};
  network.own_job().cards[own_.name.rank] = own_;
}

std::shared_ptr<const rte::Address> ConnectionManager::listen(const std::string& ip, std::uint16_t port) {
  std::erase_if(further_addresses_, [](const auto& entry) { return entry.second.expired(); });
  if (const auto open = further_addresses_.find({ip, port}); open != further_addresses_.end()) {
    return open->second.lock();
  }
  const rte::Address address = acceptor_->listen_also(ip, port);
  const auto stop_listening = [this, address](const rte::Address* unused) {
    network_.helper().loop().post([this, address] { acceptor_->stop_listening(address); });
    delete unused;
  };
  std::shared_ptr<const rte::Address> held(new rte::Address(shortened(address)), stop_listening);
  further_addresses_[{ip, address.tcp_port}] = held;
  return held;
}

void ConnectionManager::dial(Peer& peer) {
  const auto call = calls_.emplace(calls_.end());
  call->peer = &peer;
  network_.helper().loop().post([this, call] {
    const Locked locked(network_.progress_lock());
    start_call(call);
  });
}

void ConnectionManager::start_call(std::list<Call>::iterator call) {
  Peer& peer = *call->peer;
  const auto known = peer.job.cards.find(peer.name.rank);
  const BusinessCard* card = known == peer.job.cards.end() ? nullptr : &known->second;
  if (peer.visit_in_progress()) card = &peer.visit_in_progress()->port;
  if (card == nullptr || !peer.connection.needs_call()) {
    const bool is_sought = peer.connection.needs_call() && network_.locate(peer);
    if (!is_sought) peer.connection.dial_failed("its address is unknown");
    calls_.erase(call);
    return;
  }

  rte::trace("calling {}", to_string(peer.name));
  const auto connected = [this, call, secret = card->secret](const std::unique_ptr<rte::Channel>& channel) {
    const Locked locked(network_.progress_lock());
    greet(*call->peer, secret, *channel);
    calls_.erase(call);
  };
  const auto failed = [this, call](const std::string& reason) {
    const Locked locked(network_.progress_lock());
    if (call->dial->has_met_shortage()) {
      postpone(*call->peer, {Failure::other, reason});
    } else {
      call->peer->connection.dial_failed(reason);
    }
    calls_.erase(call);
  };
  call->dial.emplace(network_.helper().loop(), card->address, link_timeout_, connected, failed);
}

void ConnectionManager::greet(Peer& peer, const rte::Secret& secret, rte::Channel& channel) {
  if (!peer.connection.needs_call()) return peer.connection.dial_failed("");
  channel.send(link::encode(link::Hello{secret, own_}));
  try {
    peer.connection.dialled(open_link(channel));
  } catch (const Error& error) {
    postpone(peer, error);
  }
}

void ConnectionManager::postpone(Peer& peer, const Error& error) {
  const Error told(error.failure(), fmt::format("cannot link to {}: {}", to_string(peer.name), error.what()));
  const bool is_needed = peer.connection.needs_call();
  if (is_needed && peer.visit_in_progress()) return peer.connection.dial_failed(error.what());
  peer.connection.dial_postponed(told);
  if (!is_needed) return;
  network_.client().cannot_link(peer, told);
  if (std::ranges::count(postponed_, &peer) == 0) postponed_.emplace_back(&peer);
  next_attempt_.start(attempt_interval, [this] {
    const Locked locked(network_.progress_lock());
    for (PeerRef& waiting : std::exchange(postponed_, {})) {
      // Ours may be the last reference, and the only reason to call.
      Connection& connection = waiting->connection;
      waiting.reset();
      connection.reconsider();
    }
  });
}

void ConnectionManager::answer(rte::Channel& channel, ByteView first_frame) {
  const link::Frame frame = link::decode(first_frame);
  const auto* hello = std::get_if<link::Hello>(&frame);
  if (hello == nullptr) return;
  const Locked locked(network_.progress_lock());
  LinkPtr link = open_link(channel);
  const BusinessCard& caller = hello->caller;
  if ((hello->secret != own_.secret && !network_.client().admits(hello->secret)) || caller.name == own_.name) {
    return Connection::refuse(std::move(link), "it is closed");
  }
  const std::shared_ptr<Job> job = network_.job(caller.name.job);
  job->cards.try_emplace(caller.name.rank, caller);
  job->peer(caller.name.rank).connection.accepted(std::move(link));
}

bool ConnectionManager::has_room() {
  const Locked locked(network_.progress_lock());
  const bool has_queue = acceptor_->has_unverified() || network_.client().has_waiting_callers();
  return !has_queue || rte::has_spare_descriptors(descriptors_kept_from_callers);
}

LinkPtr ConnectionManager::open_link(rte::Channel& channel) {
  rte::Descriptor socket = channel.release();
  if (rte::leave_silence_to_meter(socket.get()) && !std::exchange(is_checking_silence_, true)) {
    next_silence_check_.start({}, [this] { check_silence(); });
  }
  return network_.helper().sockets().open(std::move(socket));
}

void ConnectionManager::check_silence() {
  const Locked locked(network_.progress_lock());
  is_checking_silence_ = network_.helper().sockets().close_silent_links(link_timeout_);
  const Seconds interval = std::max(link_timeout_ / 8, Seconds(0.1));
  if (is_checking_silence_) next_silence_check_.start(interval, [this] { check_silence(); });
}

void ConnectionManager::close() {
  calls_.clear();
  postponed_.clear();
  acceptor_.reset();
}

}  // namespace libdpm::comm
