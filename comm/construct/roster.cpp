#include "comm/construct/roster.hpp"

#include "comm/engine/engine.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

void add_members(Roster& roster, const Job& job, Group members) {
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

Job& keep(const Contact& contact) {
  Job& job = *engine().network().job(contact.name.job);
  job.contacts.try_emplace(contact.name.rank, contact);
  return job;
}

}  // namespace

Roster roster_of(const Group& group) {
  Roster roster{group.runs()};
  const Locked locked(engine().monitor());
  for (const JobId id : group.jobs()) {
    if (const auto job = engine().network().known_job(id)) add_members(roster, *job, members_of_job(group, id));
  }
  return roster;
}

Group learn(const Roster& roster) {
  Group group(roster.runs);
  if (group.empty()) fail(Failure::other, "a member list is empty");
  const Locked locked(engine().monitor());
  for (const Contact& contact : roster.contacts) keep(contact);
  for (const auto& [ring, guide] : roster.rings) engine().directory().add(keep(guide), {Group(ring), guide.name.rank});
  return group;
}

}  // namespace libdpm::comm
