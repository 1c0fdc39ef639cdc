#include "model.hpp"

#include <algorithm>
#include <queue>
#include <stdexcept>
#include <tuple>

namespace simulation {
namespace {

using namespace libdpm;

float bytes_of(std::span<const comm::Step> steps) {
  std::size_t bytes = 0;
  for (const comm::Step& step : steps) bytes += step.rows > 1 ? step.rows * step.width : step.left.size();
  return static_cast<float>(bytes);
}

class Run {
 public:
  Run(const Machine& machine, Symmetry symmetry)
      : machine_(machine),
        hosts_(symmetry == Symmetry::rotation ? 1 : machine.hosts),
        ranks_(hosts_.size() * machine.ranks_per_host) {}

  double finish(const std::function<comm::Schedule(int rank)>& schedule_of) {
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
      load(ranks_[rank], schedule_of(rank));
      events_.push({0, Event::start, rank});
    }
    double now = 0;
    while (!events_.empty()) {
      const Event event = events_.top();
      events_.pop();
      now = event.time;
      if (event.kind == Event::departure) depart(event);
      if (event.kind == Event::arrival) arrive(event);
      if (event.kind == Event::start) start_round(event.rank, now);
    }
    for (const Rank& rank : ranks_) {
      if (rank.round < rank.rounds.size()) throw std::logic_error("a collective did not complete");
    }
    return now;
  }

 private:
  // All schedules at once would not fit in memory, so only this much of them is kept.
  struct Transfer {
    std::uint32_t is_send : 1, peer : 31;
    float bytes;
  };
  struct Round {
    int transfers;
    float early_bytes, late_bytes;
  };

  /// One end of a message, waiting at the receiver for the other.
  struct Posted {
    int source;
    bool is_send;
    double time;
  };

  struct Rank {
    std::vector<Transfer> transfers;
    std::vector<Round> rounds;
    std::size_t round = 0, next_transfer = 0;
    int unfinished = 0;
    double core_free = 0, round_end = 0;
    /// Those before `matched` are over.
    std::vector<Posted> posted;
    std::size_t matched = 0;
  };

  struct Host {
    double out_free = 0, in_free = 0;
  };

  /// A rank is ready for its next round, or a message for it is ready for the network interface at one end.
  struct Event {
    double time;
    enum { start, departure, arrival } kind;
    int rank;
    int sender = 0;
    double duration = 0;
    /// In ranks, going round. Ties are broken by it, so that they come out alike on all hosts.
    int distance = 0;

    auto key() const { return std::tuple(kind, distance, kind == departure ? sender : rank); }
    bool operator>(const Event& other) const { return time != other.time ? time > other.time : key() > other.key(); }
  };

  static void load(Rank& rank, const comm::Schedule& schedule) {
    std::size_t count = 0;
    for (std::size_t round = 0; round < schedule.rounds(); ++round) count += schedule.transfers(round).size();
    rank.transfers.reserve(count);
    for (std::size_t round = 0; round < schedule.rounds(); ++round) {
      for (const comm::Transfer& transfer : schedule.transfers(round)) {
        rank.transfers.push_back({transfer.direction == comm::Transfer::Direction::send,
                                  static_cast<std::uint32_t>(transfer.rank),
                                  static_cast<float>(transfer.buffer.size())});
      }
      rank.rounds.push_back({static_cast<int>(schedule.transfers(round).size()), bytes_of(schedule.early_steps(round)),
                             bytes_of(schedule.late_steps(round))});
    }
  }

  int host_of(int rank) const { return rank / machine_.ranks_per_host; }
  /// The rank that is run in its place.
  int stand_in(int rank) const { return rank < std::ssize(ranks_) ? rank : rank % machine_.ranks_per_host; }

  void start_round(int number, double now) {
    Rank& rank = ranks_[number];
    if (rank.round == rank.rounds.size()) return;
    const Round& round = rank.rounds[rank.round];
    rank.unfinished = round.transfers + 1;
    rank.core_free = now;
    for (int index = 0; index < round.transfers; ++index) {
      const Transfer transfer = rank.transfers[rank.next_transfer++];
      const int peer = transfer.peer;
      if (!transfer.is_send) {
        post(number, {peer, false, now}, transfer.bytes);
        continue;
      }
      now += machine_.local_overhead;
      rank.core_free += machine_.local_overhead;
      // What the first host sends to the one at distance d, it also receives from the one at -d.
      const int turn = stand_in(peer) == peer ? 0 : machine_.hosts - host_of(peer);
      post(stand_in(peer), {number + turn * machine_.ranks_per_host, true, now}, transfer.bytes);
    }
    rank.core_free += round.early_bytes * machine_.core_byte;
    complete(number, rank.core_free);
  }

  void post(int receiver, Posted end, double bytes) {
    Rank& rank = ranks_[receiver];
    const auto first = rank.posted.begin() + rank.matched;
    const auto other =
        std::find_if(first, rank.posted.end(), [&](const Posted& at) { return at.source == end.source; });
    if (other == rank.posted.end() || other->is_send == end.is_send) return rank.posted.push_back(end);
    const double time = std::max(end.time, other->time);
    std::move_backward(first, other, other + 1);
    if (++rank.matched == rank.posted.size()) rank.posted.resize(rank.matched = 0);
    carry(end.source, receiver, bytes, time);
  }

  void carry(int source, int receiver, double bytes, double time) {
    const int sender = stand_in(source);
    if (host_of(source) == host_of(receiver)) {
      double& core = ranks_[receiver].core_free;
      const double arrival = core =
          std::max(core, time + machine_.local_latency) + machine_.local_overhead + bytes * machine_.core_byte;
      complete(sender, arrival);
      return complete(receiver, arrival);
    }
    const double duration = machine_.network_latency + bytes * machine_.network_byte;
    const int distance = (receiver - source + machine_.ranks()) % machine_.ranks();
    events_.push({time, Event::departure, receiver, sender, duration, distance});
  }

  void depart(const Event& message) {
    double& free = hosts_[host_of(message.sender)].out_free;
    const double start = std::max(message.time, free);
    complete(message.sender, free = start + message.duration);
    events_.push({start, Event::arrival, message.rank, message.sender, message.duration, message.distance});
  }

  void arrive(const Event& message) {
    double& free = hosts_[host_of(message.rank)].in_free;
    complete(message.rank, free = std::max(message.time, free) + message.duration);
  }

  void complete(int number, double time) {
    Rank& rank = ranks_[number];
    rank.round_end = std::max(rank.round_end, time);
    if (--rank.unfinished > 0) return;
    const double work = rank.rounds[rank.round++].late_bytes * machine_.core_byte;
    events_.push({std::max(rank.round_end, rank.core_free) + work, Event::start, number});
  }

  const Machine& machine_;
  std::vector<Host> hosts_;
  std::vector<Rank> ranks_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
};

}  // namespace

double time_of(const Machine& machine, Symmetry symmetry,
               const std::function<libdpm::comm::Schedule(int rank)>& schedule_of) {
  return Run(machine, symmetry).finish(schedule_of);
}

}  // namespace simulation
