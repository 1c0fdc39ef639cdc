#include "comm/connection/peer.hpp"

#include <algorithm>
#include <limits>

#include "comm/connection/connection_manager.hpp"
#include "comm/connection/network.hpp"
#include "comm/transport/loopback.hpp"
#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"

namespace libdpm::comm {

Peer::Peer(Network& network, Job& owner, int rank)
    : job(owner),
      name{owner.id, rank},
      connection(*this, network.budget(), network.self() < name),
      network_(network),
      job_record_(owner.shared_from_this()) {
  if (!is_running()) {
    connection.end(error());
  } else if (name == network.self()) {
    connection.open_at_once(open_loopback(network.progress_lock()));
  }
  network.sweep_later(*this);
}

bool Peer::is_running() const { return job.is_running(name.rank); }

Error Peer::error() const { return job.error(name.rank); }

void Peer::visit(const std::shared_ptr<PortVisit>& visit) {
  if (connection.is_open()) return;
  visits_.push_back(visit);
  connection.reconsider();
}

bool Peer::wants_link() const {
  return (is_watched_ && is_running()) ||
         !std::ranges::all_of(visits_, [](const auto& visit) { return visit.expired(); });
}

void Peer::dial() {
  for (visit_in_progress_.reset(); !visit_in_progress_ && !visits_.empty(); visits_.pop_front()) {
    visit_in_progress_ = visits_.front().lock();
  }
  // A call that is cut off is made again.
  if (visit_in_progress_) visits_.push_front(visit_in_progress_);
  network_.connection_manager().dial(*this);
}

bool Peer::give_up_call(const std::string& reason) {
  network_.progress_lock().announce();
  may_be_idle();
  if (!visit_in_progress_) {
    network_.suspect(*this, fmt::format("rank {} cannot be reached: {}", name.rank, reason));
    return true;
  }
  std::exchange(visit_in_progress_, nullptr)->failure = reason;
  visits_.pop_front();
  return false;
}

link::Welcome Peer::welcome() const { return {network_.own_card()}; }

Connection::Terms Peer::terms() const {
  constexpr std::size_t unlimited = std::numeric_limits<std::int64_t>::max();
  if (name == network_.self()) return {unlimited, unlimited, rte::TransportKind::socket};
  const bool is_near = job.cards.at(name.rank).address.host == network_.own_card().address.host;
  const rte::TransportKind transport = network_.transport_choice().between(is_near);
  // A round trip between hosts costs as much as copying 64 KiB. On one host, a single copy soon beats two.
  return is_near ? Connection::Terms{16 << 10, 128 << 10, transport} : Connection::Terms{64 << 10, 1 << 20, transport};
}

void Peer::linked() {
  visits_.clear();
  visit_in_progress_.reset();
  context_in = nullptr;
  if (name == network_.self()) return;
  rte::trace("linked with {}", to_string(name));
  may_be_idle();
  network_.linked(*this);
}

[[gnu::noinline]] void Peer::may_be_idle() {
  if (references_ > 0) return;
  is_watched_ = false;
  network_.sweep_later(*this);
}

void Peer::lost(const std::string& reason) {
  if (has_hung_up_) return;
  network_.lost(*this, fmt::format("rank {} ended without MPI_Finalize, or is cut off ({})", name.rank, reason));
}

FastEndpointPtr Peer::open_endpoint(rte::TransportKind kind, Endpoint::Listener& listener) {
  return network_.helper().transport(kind).open(listener);
}

void Peer::throttled() { network_.review_budget_later(); }

void Peer::trace(std::string_view event) const { rte::trace("with {}: {}", to_string(name), event); }

void Peer::deliver(const Header& header, ByteView payload) {
  if (header.flags & Header::has_route) context_in = nullptr;
  network_.client().deliver(*this, header, payload);
}

void Peer::take_frame(const link::Frame& frame) {
  std::visit(Overloaded{
                 [&](const link::Welcome& welcome) {
                   if (welcome.callee.name != name) fail(Failure::other, "another process listens there");
                   // The address that has worked may be the only one that does.
                   BusinessCard& card = job.cards[name.rank] = welcome.callee;
                   if (visit_in_progress_) card.address = visit_in_progress_->port.address;
                 },
                 [&](const link::Goodbye&) { network_.end(name, Job::State::finalized, ""); },
                 [&](const link::News& news) {
                   for (const link::Ended& ended : news.ends) network_.hear(ended);
                 },
                 [&](const link::HangUp& reason) {
                   has_hung_up_ = true;
                   network_.suspect(*this,
                                    fmt::format("rank {} takes this job for failed: {}", name.rank, reason.cause));
                 },
                 [&](const link::Abort& order) { network_.obey_abort(*this, order.code); },
                 [](const auto&) { fail(Failure::other, "it greeted twice"); },
             },
             frame);
}

}  // namespace libdpm::comm
