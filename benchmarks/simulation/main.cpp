// simulate RANKS...                                    counts what the dynamic process calls cost at scale
// simulate collectives HOSTS RANKS_PER_HOST [BYTES...]  times the collectives in a model: see collectives.hpp
//
// The schedules, the exchange, the disconnect barrier, and the rules for rings and watching are libdpm's own. This
// file takes the same steps with them as the library does. It fails if a cost grows faster than log N.

#include <algorithm>
#include <bit>
#include <deque>

#include "cluster.hpp"
#include "collectives.hpp"
#include "comm/construct/through_leaders.hpp"
#include "comm/engine/disconnect_barrier.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/native/world.hpp"
#include "comm/run/steps.hpp"
#include "dpm/exchange.hpp"
#include "recovery.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/text.hpp"
#include "world_of_jobs.hpp"

namespace simulation {
namespace {

using Ranks = Cluster::Ranks;

/// A collective of the host's is taken to be recursive doubling.
void host_collective(Cluster& cluster, int first, std::size_t bytes) {
  const int size = cluster.shape_of(first).size;
  int latest = 0;
  for (int rank = 0; rank < size; ++rank) latest = std::max(latest, cluster.clock(first + rank));
  for (int distance = 1; distance < size; distance *= 2, ++latest) {
    for (int rank = 0; rank < size; ++rank)
      cluster.send_through_host(first + rank, first + (rank + distance) % size, bytes);
  }
  for (int rank = 0; rank < size; ++rank) cluster.clock(first + rank) = latest;
}

comm::MemberList gather_side(Cluster& cluster, int first) {
  const int size = cluster.shape_of(first).size;
  host_collective(cluster, first, comm::card_slot_size);
  const Run members{cluster.name_of(first).job, 0, size};
  if (size <= comm::largest_open_side) return {{members}, std::vector<comm::BusinessCard>(size)};
  for (int rank = 0; rank < size; ++rank) {
    for (const int neighbour : comm::ring_neighbours(rank, size)) {
      cluster.send_through_host(first + rank, first + neighbour, comm::card_slot_size);
    }
    ++cluster.clock(first + rank);
  }
  return {{members}, {}, {{{members}}}};
}

void watch(Cluster& cluster, bool other_job) {
  for (int process = 0; process < cluster.size(); ++process) {
    const JobId job = cluster.name_of(other_job ? cluster.other_first(process) : process).job;
    const std::optional<ProcessName> member = comm::member_to_watch(cluster.everyone(), cluster.name_of(process), job);
    if (!member) continue;
    const int open = cluster.link(process, cluster.number_of(*member), cluster.clock(process));
    if (other_job) cluster.clock(process) = open;
  }
}

void find_own_guides(Cluster& cluster) {
  for (int process = 0; process < cluster.size(); ++process) {
    const comm::Shape shape = cluster.shape_of(process);
    if (shape.remote_size <= comm::largest_open_side) continue;
    int& clock = cluster.clock(process);
    if (shape.rank > 0) {
      const int introducer = cluster.own_first(process) + comm::introducer_of(shape.rank);
      clock = std::max(clock, cluster.send(introducer, process, comm::card_slot_size, cluster.clock(introducer)));
      cluster.set_guide(process, cluster.guide(introducer));
    }
    if (shape.rank >= shape.remote_size) continue;
    const int counterpart = cluster.other_first(process) + shape.rank;
    clock = cluster.link(process, counterpart, clock);
    cluster.set_guide(process, counterpart);
  }
}

/// The first job's root accepts at its own port.
void connect(Cluster& cluster) {
  const int client = cluster.other_first(0);
  const dpm::Offer accepting{.role = dpm::Role::accept, .side = gather_side(cluster, 0), .is_confirmed = true};
  const dpm::Offer connecting{.role = dpm::Role::connect, .side = gather_side(cluster, client)};
  watch(cluster, false);
  cluster.set_guide(0, client);
  cluster.set_guide(client, 0);

  dpm::Exchange exchange;
  exchange.open({});
  exchange.offer(cluster.name_of(0), accepting);
  const int offered = cluster.send(client, 0, rte::encode(connecting).size(), cluster.clock(client));
  cluster.clock(0) = std::max(cluster.clock(0), offered);
  const Bytes question = rte::encode(exchange.offer(cluster.name_of(client), connecting).at(0).answer);
  const int asked = cluster.send(0, client, question.size(), cluster.clock(0));
  cluster.clock(0) = cluster.send(client, 0, sizeof(dpm::Confirmation), asked);
  const Bytes answer = rte::encode(exchange.confirm(cluster.name_of(client), {}).at(0).answer);
  cluster.clock(client) = cluster.send(0, client, answer.size(), cluster.clock(0));

  const Bytes verdict(std::max<std::size_t>(answer.size(), 1024));
  cluster.run(Ranks::local, [&](int process) {
    const comm::Shape shape = cluster.shape_of(process);
    return comm::bcast({shape.rank, shape.size, 0}, {verdict.data(), verdict.size()}, 0);
  });
  find_own_guides(cluster);
  watch(cluster, true);
  cluster.run(Ranks::inter, [&](int process) { return comm::or_through_leaders(cluster.shape_of(process), {}); });
}

void merge(Cluster& cluster) {
  const std::array<std::byte, 32> terms{};
  cluster.run(Ranks::inter, [&](int process) {
    return comm::or_through_leaders(cluster.shape_of(process), comm::buffer_over(terms));
  });
}

/// Taken at its worst: the process has sent something on every link.
void flush(Cluster& cluster, int process) {
  const int start = cluster.clock(process);
  for (const int peer : cluster.links_of(process)) {
    cluster.clock(process) = cluster.send(peer, process, 0, cluster.send(process, peer, 0, start));
  }
}

void disconnect(Cluster& cluster) {
  std::vector<comm::DisconnectBarrier> members(cluster.size());
  std::deque<int> stirred;
  for (int process = 0; process < cluster.size(); ++process) {
    flush(cluster, process);
    members[process].enter(cluster.everyone(), cluster.name_of(process));
    stirred.push_back(process);
  }
  for (; !stirred.empty(); stirred.pop_front()) {
    const int process = stirred.front();
    for (const auto& [to, step, absent] : members[process].advance()) {
      const int peer = cluster.number_of(to);
      cluster.clock(peer) = std::max(cluster.clock(peer), cluster.send(process, peer, 0, cluster.clock(process)));
      members[peer].hear(cluster.name_of(process), step);
      stirred.push_back(peer);
    }
  }
  if (!std::ranges::all_of(members, &comm::DisconnectBarrier::is_complete))
    throw std::logic_error("a disconnect hangs");
}

/// The second job finalizes, and the news spreads through the first.
void finalize(Cluster& cluster) {
  const int first = cluster.other_first(0);
  for (int process = first; process < cluster.size(); ++process) flush(cluster, process);
  host_collective(cluster, first, 0);
  std::deque<int> knowing;
  for (int process = first; process < cluster.size(); ++process) knowing.push_back(process);
  for (; !knowing.empty(); knowing.pop_front()) {
    const int process = knowing.front();
    for (const int peer : cluster.links_of(process)) {
      const int arrival = cluster.send(process, peer, 0, cluster.clock(process));
      if (peer >= first || cluster.clock(peer) > 0) continue;
      cluster.clock(peer) = arrival;
      knowing.push_back(peer);
    }
  }
  host_collective(cluster, first, 0);
  for (int process = 0; process < first; ++process) {
    if (cluster.clock(process) == 0) throw std::logic_error("a rank never hears that the other job has ended");
  }
}

bool report(const char* call, int ranks, const Cost& cost) {
  fmt::print("| {} | {} | {} | {} | {} | {} | {} | {} |\n", call, ranks, cost.rounds, cost.messages, cost.bytes,
             cost.load, cost.links, cost.addresses);
  std::fflush(stdout);
  const int log = std::bit_width<unsigned>(ranks);
  return cost.rounds <= 14 * log && std::max(cost.links, cost.addresses) <= 64 + 6 * log;
}

bool simulate(int ranks) {
  const auto phase = [&](const char* call, Cluster& cluster, void (*steps)(Cluster&)) {
    steps(cluster);
    return report(call, ranks, cluster.finish_phase());
  };
  Cluster family(1, ranks - 1);
  bool scales = phase("spawn", family, connect);
  // Unequal sides, neither a power of two, are the awkward case for rings.
  Cluster pair(ranks * 2 / 5, ranks - ranks * 2 / 5);
  scales &= phase("connect", pair, connect);
  scales &= phase("merge", pair, merge);
  scales &= phase("disconnect", pair, disconnect);
  return phase("finalize", pair, finalize) && scales;
}

bool simulate_dynamic_calls(std::span<const std::size_t> rank_counts) {
  fmt::print("| Call | Ranks | Rounds | Messages | Bytes | Busiest rank's messages | Most links | Most addresses |\n");
  fmt::print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  bool scales = true;
  for (const std::size_t ranks : rank_counts) scales &= simulate(ranks);
  fmt::print("\n| Jobs | Links | Messages to open them and free the world | Messages to close them |\n");
  fmt::print("| ---: | ---: | ---: | ---: |\n");
  for (const int jobs : {10, 100, 1000}) scales &= free_world_of_jobs(jobs);
  fmt::print("\n| Call | Ranks | Deaths before | Deaths during | Rounds | Messages | Busiest rank's messages |\n");
  fmt::print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  for (const std::size_t ranks : rank_counts) scales &= simulate_recovery(ranks);
  return scales;
}

bool run(std::span<char*> words) {
  const bool is_of_collectives = !words.empty() && words[0] == std::string_view("collectives");
  std::vector<std::size_t> numbers;
  for (const char* word : words.subspan(is_of_collectives ? 1 : 0)) {
    const std::optional<int> number = rte::parse_integer<int>(word);
    if (number.value_or(0) <= 0) fail(Failure::argument, "{} is no positive number", quote(word));
    numbers.push_back(*number);
  }
  if (!is_of_collectives) return simulate_dynamic_calls(numbers);
  if (numbers.size() < 2 || numbers[0] < 2 || numbers[0] * numbers[1] > 1 << 20) {
    fail(Failure::argument, "give at least 2 hosts, and the ranks on each, for at most 1048576 ranks");
  }
  const std::span sizes = std::span(numbers).subspan(2);
  if (std::ranges::any_of(sizes, [](std::size_t size) { return size % sizeof(double) != 0; })) {
    fail(Failure::argument, "the reductions add doubles, so a size must be a multiple of 8");
  }
  return compare_with_bounds({static_cast<int>(numbers[0]), static_cast<int>(numbers[1])}, sizes);
}

}  // namespace
}  // namespace simulation

int main(int argc, char** argv) {
  // Schedules ask the native MPI about datatypes.
  MPI_Init(&argc, &argv);
  libdpm::comm::open_world({});
  bool has_passed = false;
  try {
    has_passed = simulation::run({argv + 1, argv + argc});
  } catch (const std::exception& problem) {
    fmt::print(stderr, "simulate: {}\n", problem.what());
  }
  MPI_Finalize();
  return has_passed ? 0 : 1;
}
