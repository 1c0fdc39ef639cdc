#include "comm/construct/roster.hpp"

#include "comm/engine/engine.hpp"

namespace libdpm::comm {

Roster roster_of(const Group& group) {
  Roster roster{group.runs()};
  const Locked locked(engine().monitor());
  for (const JobId id : group.jobs()) {
    const std::shared_ptr<Job> job = engine().network().known_job(id);
    if (!job) continue;
    for (const auto& [rank, contact] : job->contacts) {
      if (group.rank_of(contact.name)) roster.contacts.push_back(contact);
    }
  }
  return roster;
}

Group learn(const Roster& roster) {
  Group group(roster.runs);
  if (group.empty()) fail(Failure::other, "a member list is empty");
  const Locked locked(engine().monitor());
  for (const Contact& contact : roster.contacts) {
    engine().network().job(contact.name.job)->contacts.try_emplace(contact.name.rank, contact);
  }
  return group;
}

}  // namespace libdpm::comm
