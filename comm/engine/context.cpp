// A context at work: sending, receiving and matching.

#include "comm/engine/context.hpp"

#include <algorithm>

#include "comm/engine/irrevocable_tag.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/engine/progress_engine.hpp"
#include "group/algebra.hpp"
#include "rte/base/memory.hpp"

namespace libdpm::comm {
namespace {

Error given_up() { return {Failure::comm, "the communicator has been disconnected"}; }

}  // namespace

Group Membership::group_of(std::span<const MemberSet::Range> members) const {
  std::vector<Run> runs;
  for (const MemberSet::Range& range : members) everyone.append_slice(range.first, range.size(), runs);
  return Group(runs);
}

Context::~Context() {
  unexpected_.for_each([this](Message& message) { claim(message); });
}

void Context::open(Membership membership) {
  membership_ = std::move(membership);
  route_ = Route::of(id_, membership_.self);
  for (const JobId id : membership_.everyone.jobs()) {
    Job& job = *(jobs_[id] = engine_.network().job(id));
    ++job.users;
    has_resilient_members_ |= is_resilient(id);
    for (const auto& [rank, ending] : job.endings) {
      if (ending.is_concluded) record_end(job, rank);
    }
  }
  for (const auto& [id, job] : jobs_) watch_job(*job);
  for (const auto& [tag, cause] : std::exchange(failed_collectives_, {})) fail_collective(tag, cause);
  if (is_untroubled_) return;
  sweep();
  engine_.progress_lock().schedule(*this);
}

void Context::watch_job(Job& job) {
  const bool is_own = job.id == engine_.self().job;
  // A resilient job's tree carries only news of other jobs. Its process manager tells of its own ranks.
  if (!job.is_running() || (is_own && is_resilient(job.id) && jobs_.size() == 1)) return;
  Peer* peer = is_own ? nullptr : job.linked_peer();
  if (peer == nullptr) {
    const bool has_gaps = is_resilient(job.id) && !ended_.all().empty();
    if (has_gaps && has_own_job_ended()) return;
    const Group& everyone = membership_.everyone;
    const std::optional<ProcessName> member =
        has_gaps
            ? member_to_watch(subtract(everyone, membership_.group_of(ended_.all().ranges())), engine_.self(), job.id)
            : member_to_watch(everyone, engine_.self(), job.id);
    if (!member) return;
    peer = &job.peer(member->rank);
  }
  watched_.emplace_back(peer)->watch();
}

bool Context::is_watching() const {
  return std::ranges::all_of(watched_, [this](const PeerRef& peer) {
    return peer->job.id == engine_.self().job || !peer->is_running() || peer->job.linked_peer() != nullptr;
  });
}

Context::Destination& Context::find_destination(int member) {
  recent_ = &destinations_[member];
  if (!recent_->peer) {
    const ProcessName name = membership_.everyone.at(member);
    *recent_ = {member, &jobs_.at(name.job)->peer(name.rank)};
    recent_->peer->watch();
  }
  return *recent_;
}

bool Context::send_at_once(const Buffer& buffer, TrafficClass traffic_class, int member, int tag) {
  const Destination& to = destination(member);
  return is_untroubled_ && to.was_sent_to && member != membership_.self &&
         to.peer->connection.send_at_once(route_, traffic_class, tag, buffer);
}

void Context::send(Operation& operation, TrafficClass traffic_class, int member, int tag, PacketKind kind) {
  Destination& to = destination(member);
  Peer& peer = *to.peer;
  operation.begin(this, Operation::Role::send, &peer);
  operation.header = {
      .tag = tag, .kind = kind, .flags = Header::has_route, .traffic_class = traffic_class, .route = route_};
  if (!is_untroubled_) [[unlikely]] {
    std::optional<Error> error = refusal(traffic_class, tag);
    if (!error && !peer.is_running()) error = peer.error();
    if (stage_ != Stage::in_use) error = given_up();
    if (error) return operation.abandon(*error);
  }
  if (!std::exchange(to.was_sent_to, true)) note_traffic(peer);
  try {
    if (peer.connection.send(operation)) operation.complete();
  } catch (const std::bad_alloc&) {
    // A message to this process itself is copied whatever its size.
    if (member != membership_.self) throw;
    operation.abandon(out_of_memory());
  }
}

void Context::receive(Operation& operation, const Envelope& pattern) {
  if (Message* message = unexpected_.find(pattern)) return receive(operation, claim(*message));
  Peer* sender = pattern.source == any ? nullptr : destination(pattern.source).peer.get();
  operation.begin(this, Operation::Role::receive, sender);
  operation.envelope = pattern;
  if (!is_untroubled_ || (sender != nullptr && sender->has_left)) [[unlikely]] {
    const std::optional<Error> error =
        stage_ != Stage::in_use ? given_up() : hopeless(pattern, operation.outlasts_failures);
    if (error) return operation.abandon(*error);
  }
  posted_.push(operation);
}

void Context::receive(Operation& operation, std::unique_ptr<Message> message) {
  operation.begin(this, Operation::Role::receive, &message->sender());
  record_match(operation, message->envelope);
  message->deliver_to(operation);
}

void Context::record_match(Operation& receive, const Envelope& envelope) const {
  receive.outcome.source = envelope.source - membership_.remote_first;
  receive.outcome.tag = envelope.tag;
}

Message* Context::probe(const Envelope& pattern) {
  if (Message* message = unexpected_.find(pattern)) return message;
  if (std::optional<Error> error = hopeless(pattern, false)) throw Error(std::move(*error));
  return nullptr;
}

std::unique_ptr<Message> Context::claim(Message& message) {
  unexpected_.remove(message);
  return std::unique_ptr<Message>(&message);
}

std::optional<Error> Context::refusal(TrafficClass traffic_class, int tag) const {
  if (is_revoked() && !is_irrevocable(tag)) return revoked_error();
  if (traffic_class != TrafficClass::collective) return {};
  if (failure_) return failure_;
  const auto failed_collective = failed_collectives_.find(tag);
  return failed_collective == failed_collectives_.end() ? std::nullopt : std::optional(failed_collective->second);
}

std::optional<Error> Context::hopeless(const Envelope& pattern, bool outlasts_failures) {
  if (std::optional<Error> error = refusal(pattern.traffic_class, pattern.tag)) return error;
  if (pattern.source != any) {
    const Peer& sender = *destination(pattern.source).peer;
    if (!sender.is_running()) return sender.error();
    if (!sender.has_left) return {};
    return Error(Failure::other, to_string(sender.name) + " has called MPI_Finalize");
  }
  if (ended_.all().empty()) return {};
  if (unacknowledged_sender_) return outlasts_failures ? std::nullopt : unacknowledged_failure();
  if (!ended_.all().includes({membership_.remote_first, membership_.remote_first + membership_.remote_size})) return {};
  return Error(Failure::other, failure_ ? "every process that could send this message has failed or finalized"
                                        : "every process that could send this message has finalized");
}

void Context::arrive(Peer& sender, const Header& header, ByteView payload) {
  const Envelope envelope{header.traffic_class, sender.connection.route_in().source, header.tag};
  Operation* const receive = posted_.find(envelope);
  if (receive == nullptr) return keep_unexpected(sender, header, envelope, payload);
  posted_.remove(*receive);
  record_match(*receive, envelope);
  Message::deliver(sender, header, payload, *receive);
}

[[gnu::noinline]] void Context::keep_unexpected(Peer& sender, const Header& header, const Envelope& envelope,
                                                ByteView payload) {
  auto message = std::unique_ptr<Message>(new (engine_) Message(sender, header, envelope, payload));
  if (!wants(envelope)) {
    if (message->is_unanswered()) warn_of_revocation(sender);
    return;
  }
  unexpected_.push(*message);
  message.release()->keep();
  engine_.progress_lock().announce();
}

bool Context::wants(const Envelope& envelope) const {
  return is_untroubled_ || (stage_ == Stage::in_use && !refusal(envelope.traffic_class, envelope.tag));
}

void Context::cancel(Operation& operation) {
  if (operation.is_done()) return;
  if (operation.role_ == Operation::Role::send) {
    if (!operation.peer_->is_running()) return;
    return operation.peer_->connection.withdraw(operation);
  }
  if (!operation.is_unmatched()) return;
  posted_.remove(operation);
  operation.outcome.cancelled = true;
  operation.complete();
}

void Context::withdraw(const Peer& sender, std::uint32_t sequence) {
  unexpected_.for_each([&](Message& message) {
    if (&message.sender() == &sender && message.sequence() == sequence && message.is_unanswered()) {
      claim(message)->withdraw();
    }
  });
}

}  // namespace libdpm::comm
