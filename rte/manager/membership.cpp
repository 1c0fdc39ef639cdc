#include "rte/manager/membership.hpp"

#include <utility>

namespace libdpm::rte {

void Membership::enrol(int rank, Bytes address, Tell tell) {
  Member& member = members_[rank];
  if (member.has_ended) return;
  member.tell = std::move(tell);
  update(rank);
  for (const int asker : std::exchange(member.askers, {})) update(asker, {address});
  member.address = std::move(address);
}

void Membership::look_up(int asker, int rank) {
  Member& member = members_[rank];
  if (member.has_ended) return update(asker);
  if (member.address) return update(asker, {*member.address});
  member.askers.push_back(asker);
}

bool Membership::end(membership::RankEnd end) {
  if (has_ended(end.rank)) return false;
  members_[end.rank] = {.has_ended = true};
  ends_.push_back(std::move(end));
  return true;
}

void Membership::spread_ends() {
  for (int rank = 0; rank < std::ssize(members_); ++rank) update(rank);
}

void Membership::update(int rank, std::vector<Bytes> addresses) {
  Member& member = members_[rank];
  if (!member.tell || (addresses.empty() && member.told == ends_.size())) return;
  const auto unheard = ends_.begin() + static_cast<std::ptrdiff_t>(std::exchange(member.told, ends_.size()));
  member.tell({std::move(addresses), {unheard, ends_.end()}});
}

}  // namespace libdpm::rte
