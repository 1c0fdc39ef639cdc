#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <vector>

namespace libdpm::rte {

/// Reorders items so that consecutive ones go round their groups, the lowest group first: 0 0 1 1 2 becomes 0 1 2 0 1.
template <class Item>
void deal_round(std::span<Item> items, auto group_of) {
  std::map<int, int> dealt;
  std::vector<std::tuple<int, int, Item>> turns;
  turns.reserve(items.size());
  for (Item& item : items) {
    const int group = group_of(item);
    turns.emplace_back(dealt[group]++, group, std::move(item));
  }
  std::ranges::sort(turns, {}, [](const auto& turn) { return std::pair(std::get<0>(turn), std::get<1>(turn)); });
  std::ranges::transform(turns, items.begin(), [](auto& turn) { return std::move(std::get<2>(turn)); });
}

}  // namespace libdpm::rte
