#include "comm/topology/construct.hpp"

namespace libdpm::comm {
namespace {

template <class Value>
Buffer buffer_over_all(const std::vector<Value>& values) {
  return {values.data(), values.size() * sizeof(Value)};
}

using Parcels = std::vector<std::vector<Edge>>;

std::vector<Buffer> blocks_of(const Parcels& parcels) {
  std::vector<Buffer> blocks;
  for (const std::vector<Edge>& transfer : parcels) blocks.push_back(buffer_over_all(transfer));
  return blocks;
}

Parcels deliver(Communicator& communicator, const Parcels& out) {
  std::vector<std::uint64_t> out_sizes, in_sizes(out.size());
  for (const std::vector<Edge>& transfer : out) out_sizes.push_back(transfer.size());
  perform(alltoall(communicator.shape(), buffer_over_all(out_sizes), buffer_over_all(in_sizes)),
          communicator.next_scope());
  Parcels in;
  for (const std::uint64_t size : in_sizes) in.emplace_back(size);
  perform(alltoallv(communicator.shape(), blocks_of(out), blocks_of(in)), communicator.next_scope());
  return in;
}

}  // namespace

CommunicatorPtr first_ranks(Communicator& original, int size, const Problem& problem) {
  std::vector<Run> runs;
  if (size > 0) original.local_group().append_slice(0, size, runs);
  return create(original, Group(runs), problem);
}

DistributedGraph distribute_edges(Communicator& communicator, std::span<const Edge> declared, bool weighted) {
  Parcels out(communicator.size());
  for (const Edge& edge : declared) {
    out[edge.source].push_back(edge);
    if (edge.destination != edge.source) out[edge.destination].push_back(edge);
  }
  DistributedGraph graph{.weighted = weighted};
  for (const std::vector<Edge>& transfer : deliver(communicator, out)) {
    for (const Edge& edge : transfer) {
      if (edge.destination == communicator.rank()) graph.sources.add(edge.source, edge.weight);
      if (edge.source == communicator.rank()) graph.destinations.add(edge.destination, edge.weight);
    }
  }
  return graph;
}

}  // namespace libdpm::comm
