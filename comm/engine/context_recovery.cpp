// What a context's members can do together whoever has died: revoke it, and agree.

#include "comm/engine/context.hpp"
#include "comm/engine/progress_engine.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

/// An agreement stands still while some can reach a member that others take for failed. After this long, the others are
/// believed. A launcher ends a broken job much sooner, so the cause is then a broken network.
constexpr Seconds dispute_patience{30};

}  // namespace

int Context::acknowledge_failures(int count) {
  const int acknowledged = ended_.acknowledge(count);
  review_senders();
  sweep();
  return acknowledged;
}

void Context::revoke() {
  if (is_revoked_.exchange(true)) return;
  is_untroubled_ = false;
  sweep();
  engine_.progress_lock().schedule(*this);
  engine_.progress_lock().announce();
}

void Context::hear_revocation(int member) {
  revocation_.note_informed(member);
  revoke();
}

void Context::warn_of_revocation(Peer& peer) {
  const std::optional<int> member = membership_.everyone.rank_of(peer.name);
  if (!is_revoked() || (is_open() && (!member || member == membership_.self))) return;
  engine_.mail(peer, Topic::revocation_warning, {}, &route_);
}

std::shared_ptr<const Decision> Context::agree(Ballot own) {
  // One that is killed inside MPI_Finalize may have failed in another's eyes. This process cannot acknowledge that.
  own.acknowledged = ended_.all().without(ended_.failed().without(ended_.acknowledged()));
  hold();
  return enter_agreement(agreements_entered_++, std::move(own));
}

std::shared_ptr<const Decision> Context::enter_agreement(std::int64_t number, Ballot own) {
  OpenAgreement& open = agreements_[number];
  open.agreement.enter(membership_.self, membership_.everyone.size(), std::move(own));
  engine_.progress_lock().schedule(*this);
  return open.decision = std::make_shared<Decision>();
}

bool Context::hear_agreement(std::int64_t number, Agreement::Letter letter) {
  const bool was_entered = number == last_agreement ? last_decision_ != nullptr : number < agreements_entered_;
  if (!agreements_.contains(number) && (was_entered || Agreement::follows_entry(letter.note.step))) return false;
  agreements_[number].agreement.hear(std::move(letter));
  engine_.progress_lock().schedule(*this);
  return true;
}

void Context::advance_recovery() {
  if (!is_open()) return;
  // Once all have disconnected, nobody needs the word, and some may have forgotten the context.
  const auto last = agreements_.find(last_agreement);
  const bool have_all_disconnected =
      stage_ > Stage::in_barrier || (last != agreements_.end() && last->second.agreement.has_proposal());
  if (is_revoked() && !have_all_disconnected && !has_own_job_ended()) {
    for (const int member : revocation_.advance({membership_.self, membership_.everyone.size(), ended_.all()})) {
      post(member, Topic::revocation, {});
    }
  }
  for (auto next = agreements_.begin(); next != agreements_.end();) {
    auto& [number, open] = *next;
    next = open.decision && advance(number, open) ? agreements_.erase(next) : std::next(next);
  }
}

bool Context::advance(std::int64_t number, OpenAgreement& open) {
  Decision& decision = *open.decision;
  if (has_own_job_ended()) {
    // The others have hung up on this process, which must not go on as the sole survivor.
    decision.ballot.problem = error_of(membership_.self);
  } else {
    for (const auto& [member, note] : open.agreement.advance(ended_.all(), ended_.failed())) {
      post(member, Topic::agreement, rte::encode(AgreementMail{number, note}));
    }
    if (open.agreement.decision() == nullptr) {
      watch_for_dispute(number, open);
      return false;
    }
    decision.ballot = *open.agreement.decision();
  }
  decision.is_made.store(true, std::memory_order_release);
  engine_.progress_lock().announce();
  if (number != last_agreement) release();
  return true;
}

void Context::watch_for_dispute(std::int64_t number, OpenAgreement& open) {
  if (open.has_deadline) return;
  MemberSet reported = open.agreement.reported_ends();
  if (reported.empty()) return;
  open.has_deadline = true;
  engine_.network().later(dispute_patience, [&engine = engine_, id = id_, number, reported = std::move(reported)] {
    const auto known = engine.contexts().find(id);
    if (known != engine.contexts().end()) known->second->settle_dispute(number, reported);
  });
}

void Context::settle_dispute(std::int64_t number, const MemberSet& reported) {
  const auto open = agreements_.find(number);
  if (open == agreements_.end()) return;
  open->second.has_deadline = false;
  engine_.progress_lock().schedule(*this);
  const MemberSet disputed = reported.without(ended_.all());
  for (const MemberSet::Range& range : disputed.ranges()) {
    for (int member = range.first; member < std::min(range.end, membership_.everyone.size()); ++member) {
      engine_.network().presume_failed(membership_.everyone.at(member), "other processes cannot reach it");
    }
  }
}

void Context::post(int member, Topic topic, ByteView content) {
  Peer& peer = *destination(member).peer;
  note_traffic(peer);
  engine_.mail(peer, topic, content, &route_);
}

}  // namespace libdpm::comm
