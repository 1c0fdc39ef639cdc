#include "rte/placement/binding.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "rte/base/error.hpp"
#include "rte/placement/order.hpp"

namespace libdpm::rte {
namespace {

Cpus shared_by(const Cpus& one, const Cpus& other) {
  Cpus shared;
  std::ranges::set_intersection(one, other, std::back_inserter(shared));
  return shared;
}

/// The positions of the objects that have any of those processors.
std::vector<int> touching(const std::vector<Cpus>& objects, const Cpus& cpus) {
  std::vector<int> positions;
  for (std::size_t position = 0; position < objects.size(); ++position) {
    if (!shared_by(objects[position], cpus).empty()) positions.push_back(static_cast<int>(position));
  }
  return positions;
}

/// Rounded, so that sums of thirds compare as equal.
long mean_load(const CpuLoad& load, const Cpus& cpus) {
  double sum = 0;
  for (const int cpu : cpus) {
    if (const auto found = load.find(cpu); found != load.end()) sum += found->second;
  }
  return std::lround(sum / static_cast<double>(cpus.size()) * 1e6);
}

std::string locality_of(const Topology& topology, const Cpus& cpus) {
  constexpr std::array<std::pair<Level, std::string_view>, 7> tags{{{Level::package, "SK"},
                                                                    {Level::l3cache, "L3"},
                                                                    {Level::l2cache, "L2"},
                                                                    {Level::l1cache, "L1"},
                                                                    {Level::core, "CR"},
                                                                    {Level::hwthread, "HT"},
                                                                    {Level::numa, "NM"}}};
  std::string locality;
  for (const auto& [level, tag] : tags) {
    const auto objects = topology.levels.find(level);
    if (objects == topology.levels.end()) continue;
    locality += fmt::format("{}{}{}", locality.empty() ? "" : ":", tag, as_ranges(touching(objects->second, cpus)));
  }
  return locality;
}

/// Gives one rank after another its processors.
class Binder {
 public:
  Binder(const Topology& topology, const Layout& layout, Level level, const CpuLoad& others)
      : layout_(layout),
        others_(others),
        machine_(topology.levels.at(Level::node).at(0)),
        homes_(objects_of(topology, layout.map_by == Level::slot ? Level::node : layout.map_by, "map_by")),
        targets_(objects_of(topology, level, "bind_to")) {}

  struct Seat {
    Cpus bound;
    /// The part of those that lies in the object to which the rank was mapped.
    Cpus home;
  };

  Seat next() {
    const Cpus& home = layout_.per_object > 0 ? homes_[seated_ / layout_.per_object % homes_.size()]
                                              : homes_[by_load(homes_, machine_).front()];
    ++seated_;
    const std::size_t wanted = std::max(layout_.cores_per_rank, 1);
    std::vector<int> choice = by_load(targets_, home);
    const bool spills = choice.size() < wanted;  // as "core:PE=2" does
    if (spills) choice = by_load(targets_, machine_);

    Seat seat;
    for (std::size_t index = 0; index < std::min(wanted, choice.size()); ++index) {
      seat.bound.insert(seat.bound.end(), targets_[choice[index]].begin(), targets_[choice[index]].end());
    }
    std::ranges::sort(seat.bound);
    seat.home = spills ? seat.bound : shared_by(seat.bound, home);
    add_load(own_, seat.home, 1);
    return seat;
  }

 private:
  /// The objects that touch `cpus`, the least loaded first.
  std::vector<int> by_load(const std::vector<Cpus>& objects, const Cpus& cpus) const {
    std::vector<int> positions = touching(objects, cpus);
    std::vector<std::pair<long, long>> loads(objects.size());
    for (const int at : positions) loads[at] = {mean_load(own_, objects[at]), mean_load(others_, objects[at])};
    std::ranges::stable_sort(positions, {}, [&](int at) { return loads[at]; });
    return positions;
  }

  const Layout& layout_;
  const CpuLoad& others_;
  const Cpus& machine_;
  const std::vector<Cpus>& homes_;
  const std::vector<Cpus>& targets_;
  CpuLoad own_;
  std::size_t seated_ = 0;
};

}  // namespace

const std::vector<Cpus>& objects_of(const Topology& topology, Level level, std::string_view key) {
  const auto found = topology.levels.find(level);
  if (found == topology.levels.end()) {
    fail(Failure::spawn, "the info key {}: this host has no {}", key, to_string(level));
  }
  return found->second;
}

void add_load(CpuLoad& load, const std::vector<int>& cpus, double ranks) {
  for (const int cpu : cpus) load[cpu] += ranks / static_cast<double>(cpus.size());
}

std::optional<int> binding_capacity(const Topology& topology, const Layout& layout) {
  const std::optional<Level> level = layout.binding_level();
  const bool was_asked = layout.bind_to || layout.cores_per_rank > 0;
  if (!level || !was_asked || layout.overload || layout.oversubscribe) return {};
  const bool by_thread = level == Level::hwthread || layout.map_by == Level::hwthread;
  const std::size_t units = topology.levels.at(by_thread ? Level::hwthread : Level::core).size();
  return static_cast<int>(units) / std::max(layout.cores_per_rank, 1);
}

std::vector<Binding> bind_ranks(const Topology& topology, const Layout& layout, int count, const CpuLoad& others) {
  const std::optional<Level> level = layout.binding_level();
  if (!level) return std::vector<Binding>(count);
  if (const auto capacity = binding_capacity(topology, layout); capacity && count > *capacity) {
    fail(Failure::spawn, "the info key bind_to: this host has cores for {} ranks, not {}; add :overload-allowed",
         *capacity, count);
  }

  Binder binder(topology, layout, *level, others);
  std::vector<Binder::Seat> seats;
  std::generate_n(std::back_inserter(seats), count, [&] { return binder.next(); });
  if (layout.rank_by && layout.rank_by != Level::slot) {
    const std::vector<Cpus>& objects = objects_of(topology, *layout.rank_by, "rank_by");
    deal_round(std::span(seats), [&](const Binder::Seat& seat) { return touching(objects, seat.home).at(0); });
  }

  std::vector<Binding> bindings;
  bindings.reserve(count);
  for (const Binder::Seat& seat : seats) bindings.push_back({seat.bound, locality_of(topology, seat.bound)});
  return bindings;
}

std::string as_ranges(const std::vector<int>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", first > 0 ? "," : "", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

bool apply_binding(const std::vector<int>& cpus) {
  CpuMask mask;
  std::memset(mask.data(), cpus.empty() ? 0xff : 0, sizeof mask);
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return ::sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace libdpm::rte
