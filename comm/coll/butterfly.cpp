#include "comm/coll/butterfly.hpp"

#include "comm/coll/accumulator.hpp"

namespace libdpm::comm {

int Butterfly::last_chunk(int node) const {
  int reversed = 0;
  for (int bit = 1; bit < nodes; bit *= 2) reversed = 2 * reversed + ((node & bit) != 0 ? 1 : 0);
  return reversed;
}

void Butterfly::halve(const ScheduleBuilder& ranks, const Buffer& input, const Buffer& work,
                      const Partition& chunks) const {
  if (sits_out(ranks.rank)) {
    ranks.send(ranks.rank + 1, input);
    return ranks.schedule.await();
  }
  Accumulator sum(ranks, input, work);
  if (acts_for_two(ranks.rank)) sum.absorb(ranks.rank - 1);
  const int node = node_of(ranks.rank);
  for (int bit = 1; bit < nodes; bit *= 2) {
    const int partner = rank_of(node ^ bit);
    const Buffer kept = part(work, chunks, node, 2 * bit);
    ranks.send(partner, part(sum.value(), chunks, node ^ bit, 2 * bit));
    sum.absorb(partner, kept.data() - work.data(), kept.size());
  }
}

}  // namespace libdpm::comm
