#include <doctest/doctest.h>

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "comm/coll/algorithms.hpp"
#include "comm/coll/selection.hpp"
#include "comm/data/layout.hpp"
#include "support/random_types.hpp"

using namespace libdpm::comm;

namespace {

using Values = std::vector<std::uint64_t>;

bool overlap(const Buffer& one, const Buffer& other) {
  return std::max(one.data(), other.data()) < std::min(one.data() + one.size(), other.data() + other.size());
}

/// A round's transfers and early copies happen in any order, so none may write what another uses.
bool has_race(const Schedule& schedule, std::size_t round) {
  std::vector<const Buffer*> read, written;
  for (const Transfer& transfer : schedule.transfers(round)) {
    (transfer.direction == Transfer::Direction::send ? read : written).push_back(&transfer.buffer);
  }
  for (const Step& step : schedule.early_steps(round)) {
    read.push_back(&step.left);
    written.push_back(&step.result);
  }
  for (const Buffer* target : written) {
    for (const Buffer* other : read) {
      if (overlap(*target, *other)) return true;
    }
    read.push_back(target);
  }
  return false;
}

/// Runs every rank's schedule in memory. No send of a round is buffered, so a schedule that relies on that gets stuck.
class Simulation {
 public:
  /// If `is_unattended`, one rank at a time applies the user's operation, and must finish before the next begins.
  explicit Simulation(bool is_unattended) : is_unattended_(is_unattended) {}

  void add(Shape shape, int base, int remote_base, Schedule schedule) {
    for (std::size_t round = 0; round < schedule.rounds(); ++round) REQUIRE(!has_race(schedule, round));
    ranks_.push_back({base, shape.is_inter() ? remote_base : base, std::move(schedule)});
  }

  void run() {
    advance();
    REQUIRE(finished() == std::ssize(ranks_));
    REQUIRE(buffered_.empty());
    if (ranks_.front().schedule.continuation() == nullptr) return;
    Simulation rest(is_unattended_);
    for (const Rank& rank : ranks_) rest.add({}, 0, 0, rank.schedule.continuation()->plan());
    rest.run();
  }

  int finished() const {
    return std::ranges::count_if(ranks_, [](const Rank& rank) { return rank.round == rank.schedule.rounds(); });
  }

  /// As far as the ranks can get.
  void advance() {
    attending_ = -1;
    for (Rank& rank : ranks_) rank.round = 0;
    for (int process = 0; process < std::ssize(ranks_); ++process) send_buffered(process);
    for (int process = 0; process < std::ssize(ranks_); ++process) start(process);
    while (!ready_.empty() || (is_unattended_ && attend_to_one())) {
      const int process = ready_.front();
      ready_.pop_front();
      Rank& rank = ranks_[process];
      if (is_unattended_ && process != attending_ && rank.schedule.needs_user_thread(rank.round)) {
        rank.needs_user = true;
        continue;
      }
      rank.schedule.finish_round(rank.round++);
      start(process);
    }
  }

 private:
  struct Rank {
    int local_base, peer_base;
    Schedule schedule;
    std::size_t round = 0, pending = 0;
    bool needs_user = false;
    std::vector<std::byte> copy;
    std::deque<Transfer> buffered;
  };

  bool attend_to_one() {
    // Those that need no operation of their own are done, whoever has attended so far.
    for (const Rank& rank : ranks_) REQUIRE((rank.needs_user || rank.round == rank.schedule.rounds()));
    const auto next = std::ranges::find(ranks_, true, &Rank::needs_user);
    if (next == ranks_.end()) return false;
    REQUIRE(next - ranks_.begin() != attending_);
    next->needs_user = false;
    ready_.push_back(attending_ = next - ranks_.begin());
    return true;
  }

  void send_buffered(int process) {
    Rank& rank = ranks_[process];
    const BufferedSends& sends = rank.schedule.buffered_sends();
    rank.copy.resize(sends.data.size());
    sends.data.pack(0, rank.copy);
    rank.buffered.clear();
    for (const auto& [to, offset, size] : sends.parts) {
      rank.buffered.push_back({Transfer::Direction::send, false, to, {rank.copy.data() + offset, size}});
      unmatched_[{process, rank.peer_base + to}].push_back(&rank.buffered.back());
      buffered_.insert(&rank.buffered.back());
    }
  }

  void start(int process) {
    Rank& rank = ranks_[process];
    if (rank.round == rank.schedule.rounds()) return;
    rank.pending = rank.schedule.transfers(rank.round).size() + 1;
    for (const Transfer& transfer : rank.schedule.transfers(rank.round)) {
      const int peer = transfer.rank + (transfer.local ? rank.local_base : rank.peer_base);
      const bool sends = transfer.direction == Transfer::Direction::send;
      auto& waiting = unmatched_[sends ? std::pair(process, peer) : std::pair(peer, process)];
      if (waiting.empty() || waiting.front()->direction == transfer.direction) {
        waiting.push_back(&transfer);
        continue;
      }
      const Buffer &from = (sends ? transfer : *waiting.front()).buffer,
                   &to = (sends ? *waiting.front() : transfer).buffer;
      REQUIRE(from.size() == to.size());
      to.copy_from(from);
      if (buffered_.erase(waiting.front()) == 0) complete(peer);
      waiting.erase(waiting.begin());
      complete(process);
    }
    rank.schedule.while_waiting(rank.round);
    complete(process);
  }

  void complete(int process) {
    if (--ranks_[process].pending == 0) ready_.push_back(process);
  }

  bool is_unattended_;
  int attending_ = -1;
  std::set<const Transfer*> buffered_;
  std::vector<Rank> ranks_;
  std::map<std::pair<int, int>, std::vector<const Transfer*>> unmatched_;
  std::deque<int> ready_;
};

/// Composes maps x -> a x + b, with a in the high half of a value. The order matters.
std::uint64_t compose(std::uint64_t left, std::uint64_t right) {
  const std::uint32_t a = (left >> 32) * (right >> 32), b = (left >> 32) * right + left;
  return std::uint64_t{a} << 32 | b;
}

void compose_all(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  const auto* left = static_cast<std::uint64_t*>(in);
  auto* right = static_cast<std::uint64_t*>(inout);
  for (int index = 0; index < *count; ++index) right[index] = compose(left[index], right[index]);
}

struct Process : Shape {
  int id;
  /// The id of the first of its peers.
  int first_peer;
  /// As this process passes it.
  int root;
  bool is_root;
  /// Whether the root is one of its peers.
  bool faces_root;
};

/// What `from` has for `to`, which are ids.
Values data(int from, int to, int count) {
  Values values(count);
  std::uint64_t state = from * 1000 + to;
  for (std::uint64_t *value = values.data(), *end = value + count; value != end; ++value) {
    *value = (state = state * 6364136223846793005 + 1442695040888963407) | 1ULL << 32;
  }
  return values;
}

Values joined(int count, const std::function<Values(int)>& part) {
  Values all;
  for (int index = 0; index < count; ++index) std::ranges::copy(part(index), std::back_inserter(all));
  return all;
}

Buffer view(const Values& values) { return {values.data(), values.size() * sizeof(std::uint64_t)}; }

std::vector<Buffer> blocks_of(const Values& values, int count, const std::function<int(int)>& length) {
  std::vector<Buffer> blocks;
  for (std::size_t offset = 0; std::ssize(blocks) < count; offset += blocks.back().size()) {
    blocks.push_back(view(values).slice(offset, length(blocks.size()) * sizeof(std::uint64_t)));
  }
  return blocks;
}

/// One process's memory, and what the collective should leave at the start of `receive`.
struct Memory {
  Values send, receive, expected;

  void expect(Values values) {
    expected = std::move(values);
    receive.resize(expected.size());
  }
};

struct Trial {
  int count;
  int root_id;
  bool in_place;
  const Tuning* tuning = nullptr;

  /// For the forms whose blocks differ.
  int length(int from, int to = 0) const { return (from + to) % 3 * count; }
};

using Build = std::function<Schedule(const Process&, const Trial&, Memory&)>;

void try_collective(int size, int remote_size, const Trial& trial, const Build& build, bool is_unattended) {
  INFO("sizes ", size, " and ", remote_size, ", count ", trial.count, ", in place ", trial.in_place);
  Simulation simulation(is_unattended);
  std::vector<Memory> memories(size + remote_size);
  for (int id = 0; id < size + remote_size; ++id) {
    const bool first = id < size, is_root = id == trial.root_id, faces_root = remote_size == 0 || !first;
    const Shape shape = first ? Shape{id, size, remote_size, trial.tuning} : Shape{id - size, remote_size, size};
    const int first_peer = first && remote_size > 0 ? size : 0;
    const int root = faces_root ? trial.root_id : is_root ? MPI_ROOT : MPI_PROC_NULL;
    simulation.add(shape, id - shape.rank, first_peer,
                   build({shape, id, first_peer, root, is_root, faces_root}, trial, memories[id]));
  }
  const std::vector<Memory> before = memories;
  for (int run = 0; run < 2; ++run) {
    for (std::size_t id = 0; id < memories.size(); ++id) view(memories[id].receive).copy_from(view(before[id].receive));
    simulation.run();
    for (std::size_t id = 0; id < memories.size(); ++id) {
      const Memory& memory = memories[id];
      REQUIRE(std::equal(memory.expected.begin(), memory.expected.end(), memory.receive.begin()));
      REQUIRE(memory.send == before[id].send);
    }
  }
}

Tuning placed(const std::vector<int>& host_of) {
  HostMap::Builder builder;
  for (int rank = 0; rank < std::ssize(host_of); ++rank) builder.add(host_of[rank], rank, 1);
  return {builder.finish()};
}

/// Each rank's host.
const std::vector<std::vector<int>> placements{
    {0, 1},
    {0, 1, 1},
    {0, 0, 1, 1},
    {0, 1, 0, 1, 0},
    {0, 1, 2, 3, 4, 5},
    {0, 0, 0, 1, 1, 2, 2},
    {0, 1, 2, 1, 0, 0, 2, 1},
    {0, 0, 0, 0, 0, 1, 1, 1, 1},
    {0, 1, 1, 2, 2, 2, 3, 4, 4, 5, 6},
    {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 0, 1, 1, 2, 2},
    {0, 0, 1, 1, 2, 3, 3, 3, 4, 5, 5, 6, 6, 7, 8, 8, 9, 9, 9},
};

/// Every algorithm of the family on every placement. `large` is a count that takes several segments, and 8 times that
/// several lanes.
void try_each_algorithm(Family family, int large, const Build& build) {
  Dice dice(2);
  for (const Algorithm algorithm : algorithms_of(family)) {
    for (const std::vector<int>& hosts : placements) {
      INFO(std::string(name_of(algorithm)), " on placement ", &hosts - placements.data());
      Tuning tuning = placed(hosts);
      tuning.forced.force(family, algorithm);
      const int size = hosts.size();
      const bool has_lanes = algorithm == Algorithm::multi_leader && tuning.hosts->fewest_ranks() > 1;
      for (const int count : {1, 23, has_lanes ? 8 * large : large}) {
        for (const bool in_place : {false, true}) {
          if (count > 23 && (size > 9 || (!has_lanes && in_place == (size % 2 == 0)))) continue;
          try_collective(size, 0, {count, dice.below(size), in_place, &tuning}, build, false);
        }
      }
    }
  }
}

/// With the table's algorithms, and then with each.
void try_everywhere(Family family, int large, const Build& build, bool inter = true, bool is_unattended = false) {
  Dice dice(1);
  if (!is_unattended) try_each_algorithm(family, large, build);
  const Tuning one_host, oversubscribed{.is_oversubscribed = true};
  for (const int size : {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 33}) {
    for (const int count : {0, 1, 5, large}) {
      if (count == large && size > 9) continue;
      std::vector<int> hosts = dice.numbers(size, 0, 2);
      hosts.back() = 3;
      const Tuning scattered = size > 1 ? placed(hosts) : one_host;
      for (const bool in_place : {false, true}) {
        const auto* tuning = dice.pick<const Tuning*>({nullptr, &one_host, &oversubscribed, &scattered});
        try_collective(size, 0, {count, dice.below(size), in_place, tuning}, build, is_unattended);
      }
      if (inter) try_collective(size, dice.pick({1, 2, 6}), {count, dice.below(size), false}, build, is_unattended);
    }
  }
}

/// In place, the data start out in `place`.
Buffer source(const Memory& memory, bool in_place, const Buffer& place) {
  if (!in_place) return view(memory.send);
  place.copy_from(view(memory.send));
  return place;
}

/// `ranks` says how many peers' operands a process's result combines.
struct Combination {
  int length;
  int ranks;
  int offset;
  int result_length;
};

void try_reduction(Family family, int large, bool inter,
                   const std::function<Combination(const Process&, const Trial&)>& describe,
                   const std::function<Schedule(const Process&, const Trial&, const Operands&)>& build) {
  MPI_Op composition;
  MPI_Op_create(compose_all, 0, &composition);
  for (const std::pair<MPI_Op, Attendance>& way : {std::pair<MPI_Op, Attendance>{MPI_SUM, Attendance::at_completion},
                                                   {composition, Attendance::throughout},
                                                   {composition, Attendance::at_completion}}) {
    const auto each = [&](const Process& me, const Trial& trial, Memory& memory) {
      const auto [length, ranks, offset, result_length] = describe(me, trial);
      memory.send = data(me.id, 0, length);
      for (int peer = 0; peer < ranks; ++peer) {
        const Values operand = data(me.first_peer + peer, 0, offset + result_length);
        if (peer == 0) memory.expect({operand.begin() + offset, operand.end()});
        std::uint64_t* value = memory.expected.data();
        const std::uint64_t* next = operand.data() + offset;
        for (int index = 0; peer > 0 && index < result_length; ++index) {
          value[index] = way.first == MPI_SUM ? value[index] + next[index] : compose(value[index], next[index]);
        }
      }
      memory.receive.resize(std::max(length, result_length));
      return build(me, trial,
                   {source(memory, trial.in_place, view(memory.receive)),
                    view(memory.receive).slice(0, result_length * 8), Reduction(way.first, MPI_UINT64_T), way.second});
    };
    try_everywhere(family, large, each, inter, way.first != MPI_SUM && way.second == Attendance::at_completion);
  }
  MPI_Op_free(&composition);
}

}  // namespace

TEST_CASE("every rank's barrier completes") {
  try_everywhere(Family::barrier, 1, [](const Process& me, const Trial&, Memory&) { return barrier(me); });
}

TEST_CASE("a broadcast reaches every rank") {
  try_everywhere(Family::bcast, 9001, [](const Process& me, const Trial& trial, Memory& memory) {
    if (me.is_root) return bcast(me, view(memory.send = data(me.id, 0, trial.count)), me.root);
    if (me.faces_root) memory.expect(data(trial.root_id, 0, trial.count));
    return bcast(me, view(memory.receive), me.root);
  });
}

TEST_CASE("gathers put each rank's block in its place") {
  for (const int form : {0, 1, 2, 3}) {
    const bool varied = form % 2 == 1, all = form >= 2;
    CAPTURE(form);
    const Family rooted = varied ? Family::gatherv : Family::gather;
    try_everywhere(all ? Family::allgather : rooted, 100, [&](const Process& me, const Trial& trial, Memory& memory) {
      const auto length = [&](int id) { return varied ? trial.length(id) : trial.count; };
      memory.send = data(me.id, 0, length(me.id));
      std::vector<Buffer> blocks;
      if (all || me.is_root) {
        memory.expect(
            joined(me.peers(), [&](int peer) { return data(me.first_peer + peer, 0, length(me.first_peer + peer)); }));
        blocks = blocks_of(memory.receive, me.peers(), [&](int peer) { return length(me.first_peer + peer); });
      }
      const Buffer own = trial.in_place && !blocks.empty() ? source(memory, true, blocks[me.rank]) : view(memory.send);
      if (all) return varied ? allgatherv(me, own, blocks) : allgather(me, own, view(memory.receive));
      return varied ? gatherv(me, own, blocks, me.root) : gather(me, own, view(memory.receive), me.root);
    });
  }
}

TEST_CASE("scatters give each rank its block") {
  for (const bool varied : {false, true}) {
    try_everywhere(varied ? Family::scatterv : Family::scatter, 100,
                   [&](const Process& me, const Trial& trial, Memory& memory) {
                     const auto length = [&](int rank) { return varied ? trial.length(rank) : trial.count; };
                     std::vector<Buffer> blocks;
                     if (me.is_root) {
                       memory.send = joined(me.peers(), [&](int peer) { return data(me.id, peer, length(peer)); });
                       blocks = blocks_of(memory.send, me.peers(), length);
                     }
                     const bool stays = trial.in_place && me.is_root;
                     if (me.faces_root && !stays) memory.expect(data(trial.root_id, me.rank, length(me.rank)));
                     const Buffer own = stays ? blocks[me.rank] : view(memory.receive);
                     return varied ? scatterv(me, blocks, own, me.root) : scatter(me, view(memory.send), own, me.root);
                   });
  }
}

TEST_CASE("an all-to-all transposes the blocks") {
  for (const bool varied : {false, true}) {
    try_everywhere(
        varied ? Family::alltoallv : Family::alltoall, 40, [&](const Process& me, const Trial& trial, Memory& memory) {
          const auto length = [&](int peer) {
            return varied ? trial.length(me.id, me.first_peer + peer) : trial.count;
          };
          memory.send = joined(me.peers(), [&](int peer) { return data(me.id, me.first_peer + peer, length(peer)); });
          memory.expect(joined(me.peers(), [&](int peer) { return data(me.first_peer + peer, me.id, length(peer)); }));
          const Buffer out = source(memory, trial.in_place, view(memory.receive));
          if (!varied) return alltoall(me, out, view(memory.receive));
          return alltoallv(me, blocks_of(trial.in_place ? memory.receive : memory.send, me.peers(), length),
                           blocks_of(memory.receive, me.peers(), length));
        });
  }
}

TEST_CASE("reduce and allreduce combine the operands in the order of their ranks") {
  try_reduction(
      Family::reduce, 2101, true,
      [](const Process& me, const Trial& trial) {
        return Combination{trial.count, me.is_root ? me.peers() : 0, 0, trial.count};
      },
      [](const Process& me, const Trial&, const Operands& operands) { return reduce(me, operands, me.root); });
  try_reduction(
      Family::allreduce, 2101, true,
      [](const Process& me, const Trial& trial) {
        return Combination{trial.count, me.peers(), 0, trial.count};
      },
      [](const Process& me, const Trial&, const Operands& operands) { return allreduce(me, operands); });
}

TEST_CASE("scans combine the operands of the lower ranks") {
  for (const int own : {0, 1}) {
    try_reduction(
        Family::scan, 2101, false,
        [&](const Process& me, const Trial& trial) {
          return Combination{trial.count, me.rank + own, 0, trial.count};
        },
        [&](const Process& me, const Trial&, const Operands& operands) {
          return (own == 1 ? scan : exscan)(me, operands);
        });
  }
}

TEST_CASE("a reduce-scatter gives each rank its share of the result") {
  const auto offset = [](const Process& me, const Trial& trial, int rank) {
    return trial.count * 1000 * rank / me.size * rank / me.size / 100;
  };
  try_reduction(
      Family::reduce_scatter, 211, true,
      [&](const Process& me, const Trial& trial) {
        const int start = offset(me, trial, me.rank);
        return Combination{10 * trial.count, me.peers(), start, offset(me, trial, me.rank + 1) - start};
      },
      [&](const Process& me, const Trial& trial, const Operands& operands) {
        std::vector<std::size_t> sizes(me.size);
        for (int rank = 0; rank < me.size; ++rank)
          sizes[rank] = 8 * (offset(me, trial, rank + 1) - offset(me, trial, rank));
        return reduce_scatter(me, operands, sizes);
      });
  try_reduction(
      Family::reduce_scatter, 20, true,
      [](const Process& me, const Trial& trial) {
        const int share = trial.count * me.peers();
        return Combination{share * me.size, me.peers(), share * me.rank, share};
      },
      [](const Process& me, const Trial&, const Operands& operands) { return reduce_scatter_block(me, operands); });
}

TEST_CASE("every allreduce gives all ranks the same bits, though sums of doubles depend on their order") {
  for (const Algorithm algorithm : algorithms_of(Family::allreduce)) {
    for (const std::vector<int>& hosts : placements) {
      INFO(std::string(name_of(algorithm)), " on placement ", &hosts - placements.data());
      Tuning tuning = placed(hosts);
      tuning.forced.force(Family::allreduce, algorithm);
      Dice dice(3);
      Simulation simulation(false);
      std::vector<std::array<double, 40>> values(hosts.size());
      for (int rank = 0; rank < std::ssize(hosts); ++rank) {
        for (double& value : values[rank]) value = 1.0 / dice.between(1, 100'000);
        const Shape shape{rank, static_cast<int>(hosts.size()), 0, &tuning};
        const Buffer all(&values[rank], sizeof values[rank]);
        simulation.add(shape, 0, 0, allreduce(shape, {all, all, Reduction(MPI_SUM, MPI_DOUBLE)}));
      }
      simulation.run();
      CHECK(std::ranges::count(values, values[0]) == std::ssize(values));
    }
  }
}

TEST_CASE("no rank leaves a barrier before each has entered it") {
  for (const Algorithm algorithm : algorithms_of(Family::barrier)) {
    for (const std::vector<int>& hosts : placements) {
      Tuning tuning = placed(hosts);
      tuning.forced.force(Family::barrier, algorithm);
      const int size = hosts.size();
      for (int absent = 0; absent < size; ++absent) {
        Simulation simulation(false);
        for (int rank = 0; rank < size; ++rank) {
          const Shape shape{rank, size, 0, &tuning};
          simulation.add(shape, 0, 0, rank == absent ? Schedule() : barrier(shape));
        }
        simulation.advance();
        CHECK(simulation.finished() == 1);
      }
    }
  }
}

TEST_CASE("a small collective crosses the network once for each host, however the ranks are placed") {
  constexpr int size = 24, hosts = 4;
  const Values one(1), all(size), more(size);
  const Operands operands{view(one), view(all).slice(0, 8), Reduction(MPI_SUM, MPI_UINT64_T)};
  for (const int block : {1, 2, 6}) {
    std::vector<int> host_of(size);
    for (int rank = 0; rank < size; ++rank) host_of[rank] = rank / block % hosts;
    const Tuning tuning = placed(host_of);
    const auto crossings = [&](const std::function<Schedule(Shape)>& build) {
      int count = 0;
      for (int rank = 0; rank < size; ++rank) {
        const Schedule schedule = build({rank, size, 0, &tuning});
        for (std::size_t round = 0; round < schedule.rounds(); ++round) {
          count += std::ranges::count_if(schedule.transfers(round), [&](const Transfer& transfer) {
            return transfer.direction == Transfer::Direction::send && host_of[transfer.rank] != host_of[rank];
          });
        }
      }
      return count;
    };
    CHECK(crossings([&](Shape shape) { return bcast(shape, view(one), 7); }) == hosts - 1);
    CHECK(crossings([&](Shape shape) { return gather(shape, view(one), view(all), 7); }) == hosts - 1);
    CHECK(crossings([&](Shape shape) { return scatter(shape, view(all), view(one), 7); }) == hosts - 1);
    CHECK(crossings([&](Shape shape) { return reduce(shape, operands, 7); }) == hosts - 1);
    // Once in each of two rounds.
    CHECK(crossings([&](Shape shape) { return barrier(shape); }) == 2 * hosts);
    CHECK(crossings([&](Shape shape) { return allreduce(shape, operands); }) == 2 * hosts);
    CHECK(crossings([&](Shape shape) { return allgather(shape, view(one), view(all)); }) == 2 * hosts);
    CHECK(crossings([&](Shape shape) { return alltoall(shape, view(more), view(all)); }) == hosts * (hosts - 1));
  }
}

TEST_CASE("among many ranks, blocks that differ are padded only if they are small and few are empty") {
  constexpr int size = 128;
  const Values memory(size << 12);
  const auto receives_at_root = [&](const std::function<int(int)>& length) {
    const std::vector<Buffer> blocks = blocks_of(memory, size, length);
    // The root needs no rounds to know its own sizes.
    const Schedule rest = gatherv({0, size, 0}, blocks[0], blocks, 0).continuation()->plan();
    std::size_t count = 0;
    for (std::size_t round = 0; round < rest.rounds(); ++round) count += rest.transfers(round).size();
    return count;
  };
  CHECK(receives_at_root([](int rank) { return rank % 9; }) == 7);
  CHECK(receives_at_root([](int rank) { return rank == 5 ? 4096 : 1; }) == size - 1);
  CHECK(receives_at_root([](int rank) { return rank == 5 ? 100 : 0; }) == 1);
  CHECK(receives_at_root([](int) { return 0; }) == 0);
}

TEST_CASE("with equal blocks in a row, allgatherv and reduce_scatter have the transfers of their plain forms") {
  const auto transfers_of = [](const Schedule& schedule) {
    std::vector<std::tuple<std::size_t, Transfer::Direction, int, std::size_t>> all;
    for (std::size_t round = 0; round < schedule.rounds(); ++round) {
      for (const Transfer& transfer : schedule.transfers(round)) {
        all.emplace_back(round, transfer.direction, transfer.rank, transfer.buffer.size());
      }
    }
    return all;
  };
  const Tuning tuning = placed(placements.back());
  const int size = placements.back().size();
  for (const int count : {1, 8192}) {
    const Values one(count), all(size * count);
    const Operands operands{view(all), view(one), Reduction(MPI_SUM, MPI_UINT64_T)};
    for (int rank = 0; rank < size; ++rank) {
      const Shape shape{rank, size, 0, &tuning};
      CHECK(transfers_of(allgatherv(shape, view(one), blocks_of(all, size, [&](int) { return count; }))) ==
            transfers_of(allgather(shape, view(one), view(all))));
      CHECK(transfers_of(reduce_scatter(shape, operands, std::vector(size, view(one).size()))) ==
            transfers_of(reduce_scatter_block(shape, operands)));
    }
  }
}

TEST_CASE("in a ring of one or two, what goes down arrives from above") {
  for (const int size : {1, 2, 3}) {
    const auto each = [&](const Process& me, const Trial&, Memory& memory) {
      const int ring[] = {(me.rank + size - 1) % size, (me.rank + 1) % size};
      memory.send = joined(2, [&](int direction) { return data(me.id, direction, 1); });
      memory.expect(joined(2, [&](int direction) { return data(ring[direction], 1 - direction, 1); }));
      const auto one = [](int) { return 1; };
      return neighbor_exchange({ring, ring, true}, blocks_of(memory.send, 2, one), blocks_of(memory.receive, 2, one));
    };
    try_collective(size, 0, {}, each, false);
  }
}

TEST_CASE("among a million ranks, a collective takes a logarithmic number of rounds and messages") {
  const Values one(1), all(1'000'000);
  const Operands operands{view(one), view(all).slice(0, 8), Reduction(MPI_SUM, MPI_UINT64_T)};
  for (const int rank : {0, 1, 500'000, 999'999}) {
    const Shape shape{rank, 1'000'000, 0};
    for (const Schedule& schedule : {barrier(shape), bcast(shape, view(one), 7), gather(shape, view(one), view(all), 0),
                                     scatter(shape, view(all), view(one), 0), allgather(shape, view(one), view(all)),
                                     reduce(shape, operands, 7), allreduce(shape, operands), scan(shape, operands)}) {
      std::size_t transfers = 0;
      for (std::size_t round = 0; round < schedule.rounds(); ++round) transfers += schedule.transfers(round).size();
      CHECK(schedule.rounds() <= 22);
      CHECK(transfers <= 80);
    }
  }
}
