#pragma once

#include <memory>

#include "rte/base/descriptor.hpp"

namespace libdpm::comm::shm {

/// Shared memory that has no name, so nothing is left behind and /dev/shm does not matter. It starts as zeros, and its
/// pages are found when they are first touched. Throws an Error.
rte::Descriptor create_segment(std::size_t size);

struct Unmap {
  void operator()(void* start) const;
  std::size_t size = 0;
};

template <class Content>
using Mapped = std::unique_ptr<Content, Unmap>;

/// The mapping needs the descriptor no longer, and a forked child does not inherit it. Throws an Error.
void* map_segment(const rte::Descriptor& segment, std::size_t size);

template <class Content>
Mapped<Content> map_as(const rte::Descriptor& segment) {
  return {static_cast<Content*>(map_segment(segment, sizeof(Content))), {sizeof(Content)}};
}

}  // namespace libdpm::comm::shm
