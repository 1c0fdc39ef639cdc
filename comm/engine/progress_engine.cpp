#include "comm/engine/progress_engine.hpp"

#include "comm/native/native_activity.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/memory.hpp"

namespace libdpm::comm {

ProgressEngine::ProgressEngine(ProcessName self, int job_size) : network_(progress_lock_, self, *this) {
  const auto on = [this](Topic topic, auto listener) { listeners.mail[static_cast<int>(topic)] = listener; };
  on(Topic::directory, [this](Peer&, ByteView content) { directory_.take_mail(content); });
  on(Topic::failures_seen, [this](Peer& peer, ByteView content) {
    network_.catch_up_with(peer, rte::decode<std::vector<ProcessName>>(content));
  });
  on(Topic::agreement, [this](Peer& peer, ByteView content) { take_agreement(peer, content); });
  on(Topic::revocation,
     [this](Peer& peer, ByteView) { context_of(peer).hear_revocation(peer.connection.route_in().source); });
  on(Topic::revocation_warning, [this](Peer& peer, ByteView) {
    const auto known = contexts_.find(peer.connection.route_in().context());
    if (known != contexts_.end()) known->second->revoke();
  });
  reporter_.emplace(network_.helper().loop(), self, job_size, [this] {
    const Locked locked(progress_lock_);
    return listeners.list_ports ? listeners.list_ports() : std::vector<rte::PortReport>();
  });
}

void ProgressEngine::start() {
  network_.start();
  NativeCall::take_interest();
}

// All of these refer to the network's records.
ProgressEngine::~ProgressEngine() {
  listeners = {};
  services_.clear();
  contexts_.clear();
  message_memory_.free_all();
}

void ProgressEngine::stop() {
  network_.stop();
  reporter_.reset();
}

ContextId ProgressEngine::new_context_id() {
  const std::uint64_t serial = next_serial_++;
  return {self().job, self().rank, static_cast<std::uint32_t>(serial >> 32), static_cast<std::uint32_t>(serial)};
}

[[gnu::noinline]] const std::shared_ptr<Context>& ProgressEngine::context(ContextId id) {
  std::shared_ptr<Context>& context = contexts_[id];
  if (!context) context = std::make_shared<Context>(*this, id);
  return context;
}

std::shared_ptr<Context> ProgressEngine::open_context(ContextId id, Membership membership) {
  std::shared_ptr<Context> opened = context(id);
  opened->open(std::move(membership));
  return opened;
}

void ProgressEngine::forget(ContextId id) {
  ++era_;
  contexts_.erase(id);
}

Context& ProgressEngine::context_of(Peer& sender) {
  if (sender.context_in == nullptr || sender.context_era != era_) [[unlikely]] {
    sender.context_in = context(sender.connection.route_in().context()).get();
    sender.context_era = era_;
  }
  return *sender.context_in;
}

void ProgressEngine::notify(Peer& peer, PacketKind kind, int tag, const Route* route, ByteView content) {
  Header header{.tag = tag, .kind = kind};
  if (route != nullptr) {
    header.flags = Header::has_route;
    header.route = *route;
  }
  peer.connection.notify(header, content);
}

void ProgressEngine::flush(Peer& peer, PacketKind kind, Operation& operation) {
  operation.begin(nullptr, Operation::Role::send, &peer);
  operation.header = {.kind = kind};
  if (!peer.is_running() || peer.connection.send(operation)) operation.complete();
}

[[gnu::flatten]] void ProgressEngine::deliver(Peer& peer, const Header& header, ByteView payload) {
  if (!is_message(header.kind)) [[unlikely]]
    return take_control(peer, header, payload);
  context_of(peer).arrive(peer, header, payload);
}

[[gnu::noinline]] void ProgressEngine::take_control(Peer& peer, const Header& header, ByteView content) try {
  switch (header.kind) {
    case PacketKind::withdrawal:
      if (const auto known = contexts_.find(peer.connection.route_in().context()); known != contexts_.end()) {
        known->second->withdraw(peer, header.tag);
      }
      return;
    case PacketKind::leaving:
      return take_leaving(peer);
    case PacketKind::disconnect_barrier:
      return take_barrier_step(peer, static_cast<DisconnectBarrier::Step>(header.tag), content);
    case PacketKind::failed_collective:
      return context_of(peer).fail_collective(header.tag, rte::decode<Error>(content));
    default:
      if (header.tag < 0 || header.tag >= static_cast<int>(Topic::count) || !listeners.mail[header.tag]) {
        fail(Failure::other, "it sent a packet of an unknown kind");
      }
      listeners.mail[header.tag](peer, content);
      // A context tells of an outcome itself, and its steps towards one are no reason to wake the program.
      if (header.tag < static_cast<int>(Topic::agreement)) progress_lock_.announce();
  }
} catch (const Error& error) {
  network_.presume_failed(peer.name, error.what());
}

void ProgressEngine::take_leaving(Peer& peer) {
  for (const auto& [id, context] : contexts_) context->spool_messages_of(peer);
  network_.once_caught_up(peer, [this, &peer] {
    peer.has_left = true;
    for (const auto& [id, context] : contexts_) context->peer_left(peer);
    progress_lock_.announce();
  });
}

void ProgressEngine::take_agreement(Peer& peer, ByteView content) {
  auto [number, note] = rte::decode<AgreementMail>(content);
  const Route route = peer.connection.route_in();
  const Agreement::Step step = note.step;
  if ((!Agreement::follows_entry(step) || contexts_.contains(route.context())) &&
      context_of(peer).hear_agreement(number, {route.source, std::move(note)})) {
    return;
  }
  // This process may have forgotten which member it was, and a commit needs no sender.
  const Route back = Route::of(route.context(), Agreement::anybody);
  if (const auto answer = Agreement::late_answer(step))
    mail(peer, Topic::agreement, rte::encode(AgreementMail{number, *answer}), &back);
}

void ProgressEngine::take_barrier_step(Peer& peer, DisconnectBarrier::Step step, ByteView content) {
  const Route route = peer.connection.route_in();
  if (!DisconnectBarrier::follows_entry(step) || contexts_.contains(route.context())) {
    std::vector<JobId> absent = content.empty() ? std::vector<JobId>() : rte::decode<std::vector<JobId>>(content);
    context_of(peer).hear_barrier_step(peer, step, std::move(absent));
  } else if (const std::optional<DisconnectBarrier::Step> answer = DisconnectBarrier::late_answer(step)) {
    notify(peer, PacketKind::disconnect_barrier, static_cast<int>(*answer), &route);
  }
}

void ProgressEngine::ended(Job& job, int rank) {
  if (rank == whole_job) {
    for (const auto& listener : listeners.job_ended) listener(job);
  } else {
    for (const auto& listener : listeners.rank_ended) listener({job.id, rank});
  }
  if (job.state_of(rank) == Job::State::failed) ++failures_;
  for (const auto& [id, context] : contexts_) context->hear_of_end(job, rank);
  era_ += std::erase_if(contexts_, [](const auto& entry) { return entry.second->is_abandoned(); });
}

void ProgressEngine::linked(Peer& peer) {
  if (!is_leaving_) return;
  explain_leaving(peer);
  notify(peer, PacketKind::leaving, 0);
}

void ProgressEngine::set_leaving() {
  is_leaving_ = true;
  for (const PeerRef& peer : network_.peers()) {
    if (peer->connection.is_open() && peer->name != self()) explain_leaving(*peer);
  }
}

// A peer that waits for this process must get the error that has made it leave, and not that it has left.
void ProgressEngine::explain_leaving(Peer& peer) {
  if (!network_.recent_failures().empty()) mail(peer, Topic::failures_seen, rte::encode(network_.recent_failures()));
  for (const auto& [id, context] : contexts_) {
    if (!context->jobs().empty()) context->warn_of_revocation(peer);
  }
}

void ProgressEngine::cannot_link(Peer& peer, const Error& error) {
  for (const auto& [id, context] : contexts_)
    context->fail_receives([&](Peer* sender) { return sender == &peer; }, error);
}

bool ProgressEngine::has_been_waiting() {
  // A program that tests in a loop may sleep between its tests.
  constexpr int longest_gap = 3;
  reviews_since_poll_ = std::min(reviews_since_poll_ + 1, longest_gap + 1);
  const std::uint32_t earlier_call = std::exchange(native_call_, NativeCall::current());
  return progress_lock_.has_sleepers() || reviews_since_poll_ <= longest_gap ||
         (native_call_ != 0 && native_call_ == earlier_call);
}

void ProgressEngine::starve() {
  for (const auto& [id, context] : contexts_) {
    if (!context->holds_messages()) continue;
    context->fail_receives(
        [](Peer* sender) { return sender == nullptr || sender->connection.flow_control().is_linked(); },
        out_of_memory());
  }
}

}  // namespace libdpm::comm
