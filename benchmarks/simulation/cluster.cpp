#include "cluster.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "comm/engine/overlay.hpp"
#include "comm/native/world.hpp"
#include "comm/transport/packet.hpp"

namespace simulation {
namespace {

/// An encoded BusinessCard with one IPv4 address.
constexpr std::size_t card_size = 80;

struct Step {
  enum class Kind { send, receive } kind;
  int peer = 0;
  int bytes = 0;
};

}  // namespace

Cluster::Cluster(int first_size, int second_size)
    : first_size_(first_size),
      everyone_(std::array{Run{JobId{1}, 0, first_size}, Run{JobId{2}, 0, second_size}}),
      processes_(first_size + second_size) {}

comm::Shape Cluster::shape_of(int process) const {
  const int own_size = process < first_size_ ? first_size_ : size() - first_size_;
  return {process - own_first(process), own_size, size() - own_size};
}

void Cluster::count(int from, int to, std::size_t bytes) {
  ++cost_.messages;
  cost_.bytes += bytes;
  ++processes_[from].load;
  ++processes_[to].load;
}

void Cluster::send_through_host(int from, int to, std::size_t bytes) { count(from, to, bytes); }

int Cluster::send(int from, int to, std::size_t bytes, int round) {
  const int arrival = link(from, to, round) + 1;
  count(from, to, sizeof(comm::Header) + bytes);
  cost_.rounds = std::max(cost_.rounds, arrival);
  return arrival;
}

bool Cluster::was_told(int process, int other) const {
  const comm::Shape own = shape_of(process);
  const comm::Shape theirs = shape_of(other);
  if (theirs.size <= comm::largest_open_side) return true;
  if (own_first(process) != own_first(other)) return guide(process) == other;
  return comm::next_hop(own.rank, theirs.rank, own.size) == theirs.rank ||
         std::ranges::binary_search(comm::ring_neighbours(own.rank, own.size), theirs.rank);
}

int Cluster::link(int from, int to, int round) {
  std::vector<Link>& links = processes_[from].links;
  if (const auto open = std::ranges::find(links, to, &Link::peer); open != links.end()) {
    return std::max(round, open->open_from);
  }
  const int open_from = (was_told(from, to) ? round : inquire(from, to, round)) + 2;
  count(from, to, card_size);
  count(to, from, card_size);
  links.push_back({to, open_from});
  processes_[to].links.push_back({from, open_from});
  cost_.rounds = std::max(cost_.rounds, open_from);
  return open_from;
}

int Cluster::inquire(int asker, int target, int round) {
  const comm::Shape ring = shape_of(target);
  std::vector<int> path{asker};
  do {
    const int here = path.back();
    const bool is_inside = own_first(here) == own_first(target);
    path.push_back(is_inside ? own_first(here) + comm::next_hop(shape_of(here).rank, ring.rank, ring.size)
                             : guide(here));
    round = send(here, path.back(), sizeof(ProcessName) * path.size(), round);
  } while (path.back() != target && !was_told(path.back(), target));
  for (std::size_t hop = path.size() - 1; hop > 0; --hop) {
    round = send(path[hop], path[hop - 1], sizeof(ProcessName) * hop + card_size, round);
  }
  return round;
}

std::vector<int> Cluster::links_of(int process) const {
  std::vector<int> peers;
  for (const Link& open : processes_[process].links) peers.push_back(open.peer);
  return peers;
}

void Cluster::run(Ranks ranks, const std::function<comm::Schedule(int process)>& schedule_of) {
  // A million schedules would not fit in memory, so only their transfers are kept, last first.
  std::vector<std::vector<Step>> steps(size());
  for (int process = 0; process < size(); ++process) {
    const comm::Schedule schedule = schedule_of(process);
    std::vector<Step>& own = steps[process];
    for (std::size_t round = 0; round < schedule.rounds(); ++round) {
      for (const Step::Kind kind : {Step::Kind::send, Step::Kind::receive}) {
        for (const comm::Transfer& transfer : schedule.transfers(round)) {
          if ((transfer.direction == comm::Transfer::Direction::send) != (kind == Step::Kind::send)) continue;
          const bool crosses = ranks == Ranks::inter && !transfer.local;
          const int first = crosses ? other_first(process) : own_first(process);
          own.push_back({kind, first + transfer.rank, static_cast<int>(transfer.buffer.size())});
        }
      }
    }
    std::ranges::reverse(own);
    own.shrink_to_fit();
  }

  // Each entry is a sender and the round in which its message arrives.
  std::vector<std::vector<Link>> inboxes(size());
  std::vector<int> runnable(size());
  std::iota(runnable.begin(), runnable.end(), 0);
  while (!runnable.empty()) {
    for (const int process : std::exchange(runnable, {})) {
      for (std::vector<Step>& own = steps[process]; !own.empty(); own.pop_back()) {
        const Step step = own.back();
        if (step.kind == Step::Kind::send) {
          inboxes[step.peer].push_back({process, send(process, step.peer, step.bytes, clock(process))});
          runnable.push_back(step.peer);
          continue;
        }
        const auto message = std::ranges::find(inboxes[process], step.peer, &Link::peer);
        if (message == inboxes[process].end()) break;
        clock(process) = std::max(clock(process), message->open_from);
        inboxes[process].erase(message);
      }
    }
  }
  if (!std::ranges::all_of(steps, &std::vector<Step>::empty)) throw std::logic_error("a collective did not complete");
}

Cost Cluster::finish_phase() {
  for (int number = 0; number < size(); ++number) {
    Process& process = processes_[number];
    const comm::Shape shape = shape_of(number);
    const bool is_in_ring = shape.size > comm::largest_open_side;
    const std::vector<int> neighbours = is_in_ring ? comm::ring_neighbours(shape.rank, shape.size) : std::vector<int>();
    int addresses = is_in_ring ? neighbours.size() : shape.size;
    // With a ring, there is the guide that the root was told, the introducer's and its own.
    addresses += shape.remote_size > comm::largest_open_side ? 3 : shape.remote_size;
    for (Link& open : process.links) {
      open.open_from = 0;
      addresses += shape_of(open.peer).size > comm::largest_open_side &&
                   !std::ranges::binary_search(neighbours, open.peer - own_first(number));
    }
    cost_.rounds = std::max(cost_.rounds, std::exchange(process.clock, 0));
    cost_.load = std::max(cost_.load, std::exchange(process.load, 0));
    cost_.links = std::max<int>(cost_.links, process.links.size());
    cost_.addresses = std::max(cost_.addresses, addresses);
  }
  return std::exchange(cost_, {});
}

}  // namespace simulation
