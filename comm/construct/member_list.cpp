#include "comm/construct/member_list.hpp"

#include "comm/engine/progress_engine.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

void add_members(MemberList& member_list, const Job& job, Group members) {
  if (is_resilient(job.id)) job.append_news(member_list.ends);
  for (const Ring& ring : job.rings) {
    Group others = subtract(members, ring.members);
    if (others.size() == members.size()) continue;
    member_list.rings.push_back({ring.members.runs(), job.cards.at(ring.guide)});
    members = std::move(others);
  }
  for (int rank = 0; rank < members.size(); ++rank) {
    const auto card = job.cards.find(members.at(rank).rank);
    if (card != job.cards.end()) member_list.cards.push_back(card->second);
  }
}

/// The ranks of this job that its process manager has been asked for.
std::vector<int> look_up_members(ProgressEngine& engine, const Group& group) {
  std::vector<int> ranks;
  Network& network = engine.network();
  const Locked locked(engine.progress_lock());
  for (const Run& run : group.runs()) {
    if (!network.is_supervised({run.job, run.first})) continue;
    for (int rank = run.first; rank < run.end(); ++rank) {
      if (!network.own_job().cards.contains(rank)) network.look_up(ranks.emplace_back(rank));
    }
  }
  return ranks;
}

Job& keep(ProgressEngine& engine, const BusinessCard& card) {
  const std::shared_ptr<Job> known = engine.network().known_job(card.name.job);
  if (!known) fail(Failure::other, "a member list has the address of a process that is not in it");
  Job& job = *known;
  job.cards.try_emplace(card.name.rank, card);
  return job;
}

}  // namespace

KnownGroup::KnownGroup(ProgressEngine& engine, Group members) : Group(std::move(members)), engine_(engine) {
  const Locked locked(engine.progress_lock());
  for (const JobId id : jobs()) jobs_.push_back(engine.network().job(id));
}

KnownGroup::~KnownGroup() {
  const Locked locked(engine_.progress_lock());
  jobs_.clear();
}

Task<MemberList> member_list_of(ProgressEngine& engine, Group group) {
  std::vector<int> sought = look_up_members(engine, group);
  co_await until([&] {
    const Locked locked(engine.progress_lock());
    const Job& job = engine.network().own_job();
    std::erase_if(sought, [&](int rank) { return job.cards.contains(rank) || !job.is_running(rank); });
    return sought.empty();
  });
  MemberList member_list{group.runs()};
  const Locked locked(engine.progress_lock());
  for (const JobId id : group.jobs()) {
    if (const auto job = engine.network().known_job(id)) add_members(member_list, *job, members_of_job(group, id));
  }
  co_return member_list;
}

KnownGroup learn(ProgressEngine& engine, const MemberList& member_list) {
  KnownGroup group{engine, Group(member_list.runs)};
  if (group.empty()) fail(Failure::other, "a member list is empty");
  const Locked locked(engine.progress_lock());
  for (const BusinessCard& card : member_list.cards) keep(engine, card);
  for (const auto& [ring, guide] : member_list.rings)
    engine.directory().add(keep(engine, guide), {Group(ring), guide.name.rank});
  for (const link::Ended& ended : member_list.ends) engine.network().hear(ended);
  return group;
}

}  // namespace libdpm::comm
