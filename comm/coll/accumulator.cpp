#include "comm/coll/accumulator.hpp"

namespace libdpm::comm {

void Accumulator::absorb(int from, std::size_t offset, std::size_t size) {
  const bool needs_spare = *value_ == result_;
  if (needs_spare && spare_.size() < size) spare_ = ranks_.schedule.scratch(size);
  const Buffer own = value_->slice(offset, size), target = result_.slice(offset, size);
  const Buffer incoming = needs_spare ? spare_.slice(0, size) : target;
  ranks_.receive(from, incoming);
  const bool is_left = from < ranks_.rank;
  ranks_.schedule.reduce(is_left ? incoming : own, is_left ? own : incoming, target);
  value_ = &result_;
}

// From the right, since a user's function overwrites its right operand.
void combine_from_all(const ScheduleBuilder& ranks, const Buffer& own, const Buffer& result) {
  if (ranks.size == 1 || own.size() == 0) return ranks.schedule.copy(own, result);
  const int last = ranks.size - 1, highest_other = ranks.rank == last ? last - 1 : last;
  const bool is_in_place = own == result;
  const Buffer others = ranks.schedule.scratch((is_in_place ? last : last - 1) * own.size());
  const auto operand = [&](int peer) {
    if (peer == ranks.rank) return own;
    if (peer == highest_other && !is_in_place) return result;
    return others.slice((peer < ranks.rank ? peer : peer - 1) * own.size(), own.size());
  };
  for (int distance = 1; distance < ranks.size; ++distance) {
    ranks.receive(ranks.rank_at(-distance), operand(ranks.rank_at(-distance)));
  }
  const Buffer partial = operand(highest_other);
  for (int peer = last - 1; peer >= 0; --peer) {
    ranks.schedule.reduce(operand(peer), peer == last - 1 ? operand(last) : partial, peer == 0 ? result : partial);
  }
}

}  // namespace libdpm::comm
