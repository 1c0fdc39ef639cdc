#include "rte/placement/mapper.hpp"

#include <queue>
#include <tuple>

#include "rte/placement/order.hpp"

namespace libdpm::rte {

std::int64_t room_in(std::span<const FreeSlots> hosts) {
  std::int64_t room = 0;
  for (const FreeSlots& host : hosts) room += host.room;
  return room;
}

std::vector<int> map_ranks(std::span<const FreeSlots> hosts, const Layout& layout, int count) {
  std::vector<int> given(hosts.size());
  // The host whose turn is least comes next.
  using Turn = std::tuple<int, int, int>;
  const auto turn_of = [&](int at) -> Turn {
    const int times_filled = (hosts[at].busy + given[at]) / std::max(hosts[at].slots, 1);
    if (layout.per_object > 0) return {0, 0, at};
    if (layout.sequential) return {given[at], 0, at};
    if (layout.map_by == Level::node) return {given[at], times_filled, at};
    return {times_filled, 0, at};
  };
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (int at = 0; at < std::ssize(hosts); ++at) {
    if (hosts[at].room > 0) turns.push(turn_of(at));
  }

  std::vector<int> places(count);
  for (int& place : places) {
    place = std::get<2>(turns.top());
    turns.pop();
    if (++given[place] < hosts[place].room) turns.push(turn_of(place));
  }
  if (layout.rank_by == Level::node) {
    deal_round(std::span(places), [](int place) { return place; });
  } else if (layout.rank_by) {
    std::ranges::sort(places);
  }
  return places;
}

}  // namespace libdpm::rte
