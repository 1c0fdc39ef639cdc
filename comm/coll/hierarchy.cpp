#include "comm/coll/hierarchy.hpp"

namespace libdpm::comm {

Hierarchy::Hierarchy(const ScheduleBuilder& all, int root_rank)
    : hosts(all.hosts()),
      own(hosts.place_of(all.rank)),
      root(hosts.place_of(root_rank)),
      leader(own.host == root.host ? root.index : 0),
      local(all.subset(own.index, hosts.ranks_on(own.host), Locality::one_host,
                       [&map = hosts, host = own.host](int index) { return map.rank(host, index); })),
      leaders(all.subset(own.host, hosts.hosts(), Locality::network, [&map = hosts, at = root](int host) {
        return map.rank(host, host == at.host ? at.index : 0);
      })) {}

Partition Hierarchy::local_blocks(const Partition& by_rank) const {
  return {local.size, [&](int index) { return by_rank.size(hosts.rank(own.host, index), 1); }};
}

Partition Hierarchy::host_blocks(const Partition& by_rank) const {
  return {hosts.hosts(), [&](int host) {
            std::size_t size = 0;
            hosts.for_each_range(host, [&](int first, int count) { size += by_rank.size(first, count); });
            return size;
          }};
}

void Hierarchy::for_each_range(int first_host, const std::function<void(int, int, int)>& visit) const {
  const int start = hosts.position(first_host), size = hosts.position(hosts.hosts());
  if (hosts.is_block_placement()) {
    visit(start, size - start, 0);
    return visit(0, start, size - start);
  }
  int position = 0;
  for (int distance = 0; distance < hosts.hosts(); ++distance) {
    hosts.for_each_range((first_host + distance) % hosts.hosts(), [&](int first, int count) {
      visit(first, count, position);
      position += count;
    });
  }
}

Buffer Hierarchy::in_host_order(const Buffer& by_rank) const {
  return hosts.is_block_placement() ? by_rank : local.schedule.scratch(by_rank.size());
}

void Hierarchy::copy_to_host_order(const Buffer& by_rank, const Buffer& by_host, const Partition& blocks) const {
  std::size_t offset = 0;
  for_each_range(0, [&](int first, int count, int) {
    local.schedule.copy(blocks.blocks(by_rank, first, count), by_host.slice(offset, blocks.size(first, count)));
    offset += blocks.size(first, count);
  });
}

void Hierarchy::copy_to_rank_order(const Buffer& by_host, const Buffer& by_rank, const Partition& blocks) const {
  std::size_t offset = 0;
  for_each_range(0, [&](int first, int count, int) {
    local.schedule.copy(by_host.slice(offset, blocks.size(first, count)), blocks.blocks(by_rank, first, count));
    offset += blocks.size(first, count);
  });
}

}  // namespace libdpm::comm
