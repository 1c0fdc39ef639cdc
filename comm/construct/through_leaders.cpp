#include "comm/construct/through_leaders.hpp"

#include "comm/coll/stages.hpp"
#include "comm/coll/tree.hpp"

namespace libdpm::comm {

Schedule or_through_leaders(Shape inter, const Buffer& data) {
  Schedule schedule;
  schedule.reduce_with(Reduction::bitwise_or());
  const Buffer incoming = schedule.scratch(data.size());
  const ScheduleBuilder ranks(schedule, inter);
  const Tree tree(inter.rank, inter.size, 0);
  for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
    ranks.receive(child->first, incoming);
    schedule.await();
    schedule.reduce(incoming, data, data);
  }
  if (tree.is_root()) {
    ranks.swap_between_leaders(data, incoming);
    schedule.reduce(incoming, data, data);
  } else {
    ranks.send(tree.parent, data);
    schedule.await();
  }
  add_bcast(ranks, data, 0);
  return schedule;
}

}  // namespace libdpm::comm
