#include "comm/coll/hierarchy.hpp"
#include "comm/coll/stages.hpp"

namespace libdpm::comm {
namespace {

/// After each round, a rank has heard from twice as many.
void disseminate(const ScheduleBuilder& ranks) {
  for (std::int64_t distance = 1; distance < ranks.size; distance *= 2) {
    ranks.send(ranks.rank_at(distance), {});
    ranks.receive(ranks.rank_at(-distance), {});
    ranks.schedule.await();
  }
}

void linear_barrier(const ScheduleBuilder& ranks) {
  if (ranks.rank != 0) {
    ranks.send(0, {});
    return ranks.receive(0, {});
  }
  for (int peer = 1; peer < ranks.size; ++peer) ranks.receive(peer, {});
  ranks.schedule.await();
  for (int peer = 1; peer < ranks.size; ++peer) ranks.send(peer, {});
}

void node_aware_barrier(const ScheduleBuilder& ranks) {
  const Hierarchy levels(ranks);
  add_gather(levels.local, {}, {}, Partition(0, levels.local.size), 0);
  if (levels.is_leader()) disseminate(levels.leaders);
  add_bcast(levels.local, {}, 0);
}

}  // namespace

Schedule barrier(Shape shape) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  if (shape.is_inter()) {
    add_allgather(schedule, shape, {}, {});
    return schedule;
  }
  switch (ranks.select(Family::barrier, 0)) {
    case Algorithm::linear:
      linear_barrier(ranks);
      break;
    case Algorithm::node_aware:
      node_aware_barrier(ranks);
      break;
    default:
      disseminate(ranks);
  }
  return schedule;
}

}  // namespace libdpm::comm
