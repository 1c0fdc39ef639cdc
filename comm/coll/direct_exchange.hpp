#pragma once

#include "comm/coll/schedule_builder.hpp"

namespace libdpm::comm {

/// Every rank sends straight to every other, to `window` of them in a round. `send` and `receive` give the block for a
/// rank. Each rank starts with its successor, so that none is everyone's first. Both ends know which blocks are empty,
/// and skip them.
void exchange_directly(const ScheduleBuilder& ranks, auto&& send, auto&& receive, int window = INT32_MAX) {
  for (std::int64_t first = 1; first < ranks.size; first += window) {
    ranks.schedule.await();
    const std::int64_t end = std::min<std::int64_t>(first + window, ranks.size);
    for (std::int64_t distance = first; distance < end; ++distance) {
      const int to = ranks.rank_at(distance);
      if (const Buffer& block = send(to); block.size() > 0) ranks.send(to, block);
    }
    for (std::int64_t distance = first; distance < end; ++distance) {
      const int from = ranks.rank_at(-distance);
      if (const Buffer& block = receive(from); block.size() > 0) ranks.receive(from, block);
    }
  }
  ranks.keep(send(ranks.rank), receive(ranks.rank));
}

/// The same with the `peers` ranks of the other group, in one round.
void exchange_across(const ScheduleBuilder& ranks, int peers, auto&& send, auto&& receive) {
  for (std::int64_t distance = 0; distance < peers; ++distance) {
    const int to = (ranks.rank + distance) % peers;
    if (const Buffer& block = send(to); block.size() > 0) ranks.send_across(to, block);
  }
  for (int from = 0; from < peers; ++from) {
    if (const Buffer& block = receive(from); block.size() > 0) ranks.receive_across(from, block);
  }
}

}  // namespace libdpm::comm
