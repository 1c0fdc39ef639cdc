// docs/collectives.md gives the reasons for the bounds.

#include "collectives.hpp"

#include <fmt/format.h>

#include <cmath>

#include "comm/coll/algorithms.hpp"
#include "comm/coll/padding.hpp"
#include "comm/coll/selection.hpp"
#include "rte/base/settings.hpp"

namespace simulation {
namespace {

using namespace libdpm::comm;

constexpr std::size_t small = 8, large_buffer = 16 << 20, large_block = 64 << 10;

/// What no algorithm can avoid, in multiples of the size.
struct Demand {
  /// Through the busiest network interface, in one direction.
  double network;
  /// Received or combined, by all ranks together.
  double work;
  /// Of that, for each message in the longest sequence of them.
  double saved_by_hop = 0;
};

struct Case {
  const char* call;
  Family family;
  /// The size is that of a rank's block if this is large_block, and else of the whole buffer.
  std::size_t large;
  Demand demand;
  std::function<Schedule(Shape, std::size_t size)> schedule;
};

// Schedules only compute with addresses.
Buffer out(std::size_t size) { return {displaced(nullptr, std::int64_t{1} << 44), size}; }
Buffer in(std::size_t size) { return {displaced(nullptr, std::int64_t{1} << 45), size}; }
Operands sum(std::size_t sent, std::size_t received) { return {out(sent), in(received), {MPI_SUM, MPI_DOUBLE}}; }

/// A block for each rank, beginning with `first`.
std::vector<Buffer> row(Shape shape, const Buffer& first) {
  std::vector<Buffer> blocks(shape.size);
  for (int rank = 0; rank < shape.size; ++rank) blocks[rank] = first.slice(rank * first.size(), first.size());
  return blocks;
}

std::vector<Buffer> at_root(Shape shape, const Buffer& first) {
  return shape.rank == 0 ? row(shape, first) : std::vector<Buffer>();
}

std::vector<Case> cases_for(const Machine& machine) {
  const double all = machine.ranks(), others = all - 1, remote = all - machine.ranks_per_host;
  const double remote_share = remote / all;
  // clang-format off
  return {
      {"Barrier", Family::barrier, 0, {0, 0}, [](Shape shape, std::size_t) { return barrier(shape); }},
      {"Bcast", Family::bcast, large_buffer, {1, others},
       [](Shape shape, std::size_t size) { return bcast(shape, in(size), 0); }},
      {"Gather", Family::gather, large_block, {remote, others},
       [](Shape shape, std::size_t size) { return gather(shape, out(size), in(size * shape.size), 0); }},
      {"Gatherv", Family::gatherv, large_block, {remote, others},
       [](Shape shape, std::size_t size) { return gatherv(shape, out(size), at_root(shape, in(size)), 0); }},
      {"Scatter", Family::scatter, large_block, {remote, others},
       [](Shape shape, std::size_t size) { return scatter(shape, out(size * shape.size), in(size), 0); }},
      {"Scatterv", Family::scatterv, large_block, {remote, others},
       [](Shape shape, std::size_t size) { return scatterv(shape, at_root(shape, out(size)), in(size), 0); }},
      {"Allgather", Family::allgather, large_block, {remote, all * others},
       [](Shape shape, std::size_t size) { return allgather(shape, out(size), in(size * shape.size)); }},
      {"Alltoall", Family::alltoall, large_block, {remote * machine.ranks_per_host, all * others},
       [](Shape shape, std::size_t size) { return alltoall(shape, out(size * shape.size), in(size * shape.size)); }},
      {"Alltoallv", Family::alltoallv, large_block, {remote * machine.ranks_per_host, all * others},
       [](Shape shape, std::size_t size) { return alltoallv(shape, row(shape, out(size)), row(shape, in(size))); }},
      {"Reduce", Family::reduce, large_buffer, {1, 2 * others},
       [](Shape shape, std::size_t size) { return reduce(shape, sum(size, size), 0); }},
      {"Allreduce", Family::allreduce, large_buffer, {2 * remote_share, 3 * others},
       [](Shape shape, std::size_t size) { return allreduce(shape, sum(size, size)); }},
      {"Reduce_scatter_block", Family::reduce_scatter, std::max(small, large_buffer / machine.ranks() / small * small),
       {remote, 2 * all * others},
       [](Shape shape, std::size_t size) { return reduce_scatter_block(shape, sum(size * shape.size, size)); }},
      {"Scan", Family::scan, large_buffer, {1, 3 * others, 1},
       [](Shape shape, std::size_t size) { return scan(shape, sum(size, size)); }},
      {"Exscan", Family::scan, large_buffer, {1, 3 * (others - 1), 1},
       [](Shape shape, std::size_t size) { return exscan(shape, sum(size, size)); }},
  };
  // clang-format on
}

double lower_bound(const Machine& machine, Demand demand, double size) {
  const double bytes_per_second = machine.ranks() / machine.core_byte + machine.hosts / machine.network_byte;
  const double hops_per_second = 1 / (machine.local_latency + 2 * machine.local_overhead);
  return std::max({std::ceil(std::log2(machine.hosts)) * machine.network_latency,
                   demand.network * size * machine.network_byte,
                   demand.work * size / (bytes_per_second + demand.saved_by_hop * size * hops_per_second)});
}

Tuning tuning_of(const Machine& machine) {
  HostMap::Builder hosts;
  for (int host = 0; host < machine.hosts; ++host)
    hosts.add(host, host * machine.ranks_per_host, machine.ranks_per_host);
  return {hosts.finish(), false, ForcedAlgorithms(libdpm::rte::settings::collectives.text())};
}

/// No data move in the model, so the rounds that tell the ranks the sizes of the blocks are timed on their own, and
/// the continuation is handed their result.
double time_to_learn_sizes(const Machine& machine, const Tuning& tuning, Family family) {
  return time_of(machine, Symmetry::none, [&](int rank) {
    return learn_sizes({rank, machine.ranks(), 0, &tuning}, family, {},
                       family == Family::alltoallv ? std::nullopt : std::optional(0), {});
  });
}

Schedule after_learning(Schedule schedule, const BlockSizes& sizes) {
  if (schedule.continuation() == nullptr) return schedule;
  schedule.continuation()->findings.copy_from({&sizes, sizeof sizes});
  return schedule.continuation()->plan();
}

double time_of(const Machine& machine, const Tuning& tuning, const Case& call, std::size_t size) {
  const auto first_of = [&](int rank) { return call.schedule({rank, machine.ranks(), 0, &tuning}, size); };
  const BlockSizes sizes{size, static_cast<std::uint64_t>(machine.ranks())};
  const auto schedule_of = [&](int rank) { return after_learning(first_of(rank), sizes); };
  // An all-to-all has too many messages to run whole, except on a machine small enough to check the short cut.
  const bool is_symmetric = call.family == Family::alltoall || call.family == Family::alltoallv;
  const double time = time_of(machine, is_symmetric ? Symmetry::rotation : Symmetry::none, schedule_of);
  if (is_symmetric && machine.ranks() <= 512 &&
      std::abs(time_of(machine, Symmetry::none, schedule_of) / time - 1) > 0.05) {
    throw std::logic_error("the hosts of an all-to-all do not all behave as the first");
  }
  return time + (first_of(0).continuation() != nullptr ? time_to_learn_sizes(machine, tuning, call.family) : 0);
}

/// Prints a row, and returns its ratio.
double compare(const Machine& machine, const Tuning& tuning, const Case& call, std::size_t size) {
  const double time = time_of(machine, tuning, call, size), bound = lower_bound(machine, call.demand, size);
  const std::size_t measure = call.family == Family::reduce_scatter ? size * machine.ranks() : size;
  const Algorithm algorithm =
      select_algorithm(call.family, {locality_of(&tuning), machine.ranks(), measure, true, &tuning});
  fmt::print("| `MPI_{}` | {} | `{}` | {:.1f} | {:.1f} | {:.2f} |\n", call.call, size, name_of(algorithm), time * 1e6,
             bound * 1e6, time / bound);
  std::fflush(stdout);
  return time / bound;
}

}  // namespace

bool compare_with_bounds(const Machine& machine, std::span<const std::size_t> sizes) {
  fmt::print("| Call | Bytes | Algorithm | Time, us | Lower bound, us | Ratio |\n");
  fmt::print("| --- | ---: | --- | ---: | ---: | ---: |\n");
  const Tuning tuning = tuning_of(machine);
  bool are_close = true;
  for (const Case& call : cases_for(machine)) {
    std::vector<std::size_t> own_sizes(sizes.begin(), sizes.end());
    if (sizes.empty()) own_sizes = {small, call.large};
    if (call.family == Family::barrier) own_sizes = {0};
    for (const std::size_t size : own_sizes) {
      const double ratio = compare(machine, tuning, call, size);
      if (ratio < 1) throw std::logic_error("a collective beats its lower bound");
      are_close &= ratio <= 2;
    }
  }
  return are_close || !sizes.empty();
}

}  // namespace simulation
