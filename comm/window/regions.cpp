#include "comm/window/regions.hpp"

#include <algorithm>

#include "rte/base/error.hpp"

namespace libdpm::comm::rma {

// An empty region overlaps nothing. It is listed so that it can be detached, before others at its address.
void Regions::attach(Extent region) {
  const auto overlaps = [&](Extent other) {
    return std::max(region.address, other.address) < std::min(region.end(), other.end());
  };
  const auto next = region.size == 0 ? std::ranges::lower_bound(list_, region.address, {}, &Extent::address)
                                     : std::ranges::upper_bound(list_, region.address, {}, &Extent::address);
  if (const auto other = std::ranges::find_if(list_, overlaps); other != list_.end()) {
    fail(Failure::rma_attach, "the memory overlaps the {} bytes attached at {:#x}", other->size, other->address);
  }
  list_.insert(next, region);
}

void Regions::detach(std::uint64_t address) {
  const auto found = std::ranges::lower_bound(list_, address, {}, &Extent::address);
  if (found == list_.end() || found->address != address) {
    fail(Failure::rma_range, "no memory is attached at {:#x}", address);
  }
  list_.erase(found);
}

bool Regions::cover(Extent extent) const {
  if (extent.end() < extent.address) return false;
  for (std::uint64_t reached = extent.address; reached < extent.end();) {
    auto region = std::ranges::upper_bound(list_, reached, {}, &Extent::address);
    do {
      if (region == list_.begin()) return false;
    } while ((--region)->size == 0);
    if (region->end() <= reached) return false;
    reached = region->end();
  }
  return true;
}

bool Regions::cover(const Place& place) const {
  const auto [lowest, reach] = place.layout.footprint(place.count);
  if (cover(Extent{place.address + lowest, static_cast<std::uint64_t>(reach)})) return true;
  bool is_covered = true;
  for_each_extent(place, [&](Extent extent) { is_covered = is_covered && cover(extent); });
  return is_covered;
}

}  // namespace libdpm::comm::rma
