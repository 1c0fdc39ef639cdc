#include "comm/engine/directory.hpp"

#include <algorithm>

#include "comm/connection/connection_manager.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/engine/progress_engine.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

/// A ring that this process is in comes before one that it needs a guide to.
std::optional<ProcessName> whom_to_ask(const Job& job, ProcessName self, ProcessName target, bool may_use_guide) {
  std::optional<ProcessName> guide;
  for (const Ring& ring : job.rings) {
    const std::optional<int> goal = ring.members.rank_of(target);
    const std::optional<int> place = ring.members.rank_of(self);
    if (goal && place) return ring.members.at(next_hop(*place, *goal, ring.members.size()));
    if (goal && may_use_guide) guide = ProcessName{job.id, ring.guide};
  }
  return guide;
}

}  // namespace

bool Directory::locate(Peer& peer) {
  rte::trace("asking for the address of {}", to_string(peer.name));
  const std::optional<ProcessName> asked = forward({peer.name});
  if (asked) peer.informant = &peer.job.peer(asked->rank);
  return asked.has_value();
}

std::optional<ProcessName> Directory::forward(Inquiry inquiry) {
  const std::shared_ptr<Job> job = engine_.network().known_job(inquiry.target.job);
  if (!job) return {};
  if (const auto known = job->cards.find(inquiry.target.rank); known != job->cards.end()) {
    inquiry.answer = known->second;
    answer(std::move(inquiry));
    return engine_.self();
  }
  const std::optional<ProcessName> next = whom_to_ask(*job, engine_.self(), inquiry.target, inquiry.path.empty());
  if (!next) return {};
  inquiry.path.push_back(engine_.self());
  engine_.mail(*next, Topic::directory, rte::encode(inquiry));
  return next;
}

void Directory::answer(Inquiry inquiry) {
  if (!inquiry.path.empty()) {
    const ProcessName previous = inquiry.path.back();
    inquiry.path.pop_back();
    return engine_.mail(previous, Topic::directory, rte::encode(inquiry));
  }
  const std::shared_ptr<Job> job = engine_.network().known_job(inquiry.target.job);
  if (!job) return;
  job->cards.try_emplace(inquiry.target.rank, *inquiry.answer);
  Peer& peer = job->peer(inquiry.target.rank);
  if (std::exchange(peer.informant, nullptr)) engine_.network().connection_manager().dial(peer);
}

void Directory::take_mail(ByteView content) {
  const auto inquiry = rte::decode<Inquiry>(content);
  if (inquiry.answer) return answer(inquiry);
  if (!forward(inquiry)) early_.push_back(inquiry);
}

void Directory::add(Job& job, Ring ring) {
  if (std::ranges::count(job.rings, ring.members, &Ring::members) > 0) return;
  job.rings.push_back(std::move(ring));
  std::erase_if(early_, [this](const Inquiry& inquiry) { return forward(inquiry).has_value(); });
}

}  // namespace libdpm::comm
