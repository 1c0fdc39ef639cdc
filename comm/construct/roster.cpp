#include "comm/construct/roster.hpp"

#include "comm/engine/engine.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

void add_members(Roster& roster, const Job& job, Group members) {
  if (is_resilient(job.id)) job.append_news(roster.ends);
  for (const Ring& ring : job.rings) {
    Group others = subtract(members, ring.members);
    if (others.size() == members.size()) continue;
    roster.rings.push_back({ring.members.runs(), job.contacts.at(ring.guide)});
    members = std::move(others);
  }
  for (int rank = 0; rank < members.size(); ++rank) {
    const auto contact = job.contacts.find(members.at(rank).rank);
    if (contact != job.contacts.end()) roster.contacts.push_back(contact->second);
  }
}

/// The ranks of this job that its process manager has been asked for.
std::vector<int> look_up_members(const Group& group) {
  std::vector<int> ranks;
  Network& network = engine().network();
  const Locked locked(engine().monitor());
  for (const Run& run : group.runs()) {
    if (!network.is_supervised({run.job, run.first})) continue;
    for (int rank = run.first; rank < run.end(); ++rank) {
      if (!network.own_job().contacts.contains(rank)) network.look_up(ranks.emplace_back(rank));
    }
  }
  return ranks;
}

Job& keep(const Contact& contact) {
  const std::shared_ptr<Job> known = engine().network().known_job(contact.name.job);
  if (!known) fail(Failure::other, "a member list has the address of a process that is not in it");
  Job& job = *known;
  job.contacts.try_emplace(contact.name.rank, contact);
  return job;
}

}  // namespace

KnownGroup::KnownGroup(Group members) : Group(std::move(members)) {
  const Locked locked(engine().monitor());
  for (const JobId id : jobs()) jobs_.push_back(engine().network().job(id));
}

KnownGroup::~KnownGroup() {
  const Locked locked(engine().monitor());
  jobs_.clear();
}

Task<Roster> roster_of(Group group) {
  std::vector<int> sought = look_up_members(group);
  co_await until([&] {
    const Locked locked(engine().monitor());
    const Job& job = engine().network().own_job();
    std::erase_if(sought, [&](int rank) { return job.contacts.contains(rank) || !job.is_running(rank); });
    return sought.empty();
  });
  Roster roster{group.runs()};
  const Locked locked(engine().monitor());
  for (const JobId id : group.jobs()) {
    if (const auto job = engine().network().known_job(id)) add_members(roster, *job, members_of_job(group, id));
  }
  co_return roster;
}

KnownGroup learn(const Roster& roster) {
  KnownGroup group{Group(roster.runs)};
  if (group.empty()) fail(Failure::other, "a member list is empty");
  const Locked locked(engine().monitor());
  for (const Contact& contact : roster.contacts) keep(contact);
  for (const auto& [ring, guide] : roster.rings) engine().directory().add(keep(guide), {Group(ring), guide.name.rank});
  for (const link::Ended& ended : roster.ends) engine().network().hear(ended);
  return group;
}

}  // namespace libdpm::comm
