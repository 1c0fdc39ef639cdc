// Collectives that combine data.

#include <bit>
#include <utility>

#include "comm/coll/team.hpp"

namespace libdpm::comm {
namespace {

/// From this size of a rank's share on, each rank reduces only its share. That moves and computes the least, but takes
/// a message for every pair of ranks.
constexpr std::size_t shared_work_size = 16 << 10;

/// A rank that combines all operands by itself takes them one by one, straight from their owners. Operands up to this
/// size are gathered along a tree instead: a link to every owner would take more memory than all of them do.
constexpr std::size_t largest_gathered_operand = 8 << 10;

/// Builds a reduction's schedule. Operations work on contiguous operands, so other buffers go through scratch memory.
class Reducer {
 public:
  Reducer(Schedule& schedule, Shape shape, const Operands& operands)
      : schedule_(schedule), shape_(shape), team_(schedule, shape), operands_(operands), input_(operands.send) {
    schedule.reduce_with(operands.reduction);
    if (input_.is_contiguous()) return;
    input_ = schedule.scratch(input_.size());
    schedule.copy(operands.send, input_);
  }

  void reduce(int root) {
    const bool receives = is_root(shape_, root);
    if (streams()) {
      stream_to(root);
    } else if (only_at_completion()) {
      const Buffer all = receives ? schedule_.scratch(operands_.receive.size() * shape_.peers()) : Buffer();
      add_gather(schedule_, shape_, input_, all, root);
      if (receives) fold_gathered(all, shape_.peers(), 0);
    } else if (!shape_.is_inter()) {
      const Buffer result = reduce_to(root, receives ? output() : Buffer());
      if (receives) deliver(result);
    } else if (receives) {
      team_.receive_across(0, operands_.receive);
    } else {
      const Buffer result = reduce_to_leader();
      if (shape_.rank == 0) team_.send_across(root, result);
    }
  }

  void allreduce() {
    if (streams()) return stream_everywhere(0);
    if (only_at_completion()) return fold_gathered(gather_everywhere(), shape_.peers(), 0);
    if (shape_.is_inter()) {
      team_.swap_between_leaders(reduce_to_leader(), operands_.receive);
      return team_.bcast(operands_.receive, 0);
    }
    const Buffer result = output();
    if (shares_work()) {
      const Partition shares = even_shares();
      reduce_share(shares, shares.block(result, shape_.rank));
      team_.allgather(result, shares);
    } else {
      double_recursively(result);
    }
    deliver(result);
  }

  void reduce_scatter(const Partition& shares) {
    // A group does not know how the other shares its result out.
    if (streams() && shape_.is_inter()) return stream_everywhere(shares.offset(shape_.rank));
    if (streams() && are_uneven(shares)) return stream_shares(shares);
    if (shape_.is_inter() && only_at_completion()) {
      return fold_gathered(gather_everywhere(), shape_.remote_size, shares.offset(shape_.rank));
    }
    if (!shape_.is_inter() && (only_at_completion() || shares_work() || shape_.size <= 4)) {
      // In place, the result would land on blocks that are still to be sent.
      const bool in_place = input_.data() == operands_.receive.data();
      const Buffer result = in_place ? schedule_.scratch(operands_.receive.size()) : output();
      reduce_share(shares, result);
      return deliver(result);
    }
    Buffer all = reduce_to_leader();
    if (shape_.is_inter() && shape_.rank == 0) {
      const Buffer ours = std::exchange(all, schedule_.scratch(input_.size()));
      team_.swap_between_leaders(ours, all);
    }
    team_.scatter(all, operands_.receive, shares, 0);
  }

  /// Over the ranks before the caller, and the caller too if `inclusive`.
  void scan(bool inclusive) {
    const int rank = shape_.rank, size = shape_.size;
    const int first = inclusive ? 0 : 1;
    if (streams()) return stream_upwards(rank + 1 - first);
    if (only_at_completion()) {
      const Buffer all = gather_everywhere();
      if (rank >= first) fold_gathered(all.slice(0, (rank + 1 - first) * input_.size()), rank + 1 - first, 0);
      return;
    }
    const Buffer result = rank >= first ? output() : Buffer();
    const Buffer incoming = schedule_.scratch(input_.size());
    Buffer partial = input_;
    if (!inclusive) {
      // An exclusive scan is an inclusive one of the operands moved up by one rank.
      if (rank + 1 < size) team_.send(rank + 1, input_);
      if (rank == 0) return;
      team_.receive(rank - 1, incoming);
      schedule_.copy(incoming, partial = result);
    }
    for (std::int64_t distance = 1; distance < size - first; distance *= 2) {
      if (rank + distance < size) team_.send(rank + distance, partial);
      if (rank - distance < first) continue;
      team_.receive(rank - distance, incoming);
      schedule_.reduce(incoming, partial, result);
      partial = result;
    }
    deliver(partial);
  }

 private:
  bool only_at_completion() const {
    return operands_.reduction.is_users() && operands_.attendance == Attendance::at_completion;
  }
  bool streams() const {
    return only_at_completion() && std::max(input_.size(), operands_.receive.size()) > largest_gathered_operand;
  }
  bool is_self(int peer) const { return !shape_.is_inter() && peer == shape_.rank; }
  bool shares_work() const { return shape_.size > 1 && input_.size() >= shared_work_size * shape_.size; }
  Partition even_shares() const { return {input_.size(), shape_.size, operands_.reduction.item_size()}; }

  /// Where to compute the caller's result, and then how it gets to the caller.
  Buffer output() {
    return operands_.receive.is_contiguous() ? operands_.receive : schedule_.scratch(operands_.receive.size());
  }
  void deliver(const Buffer& result) { schedule_.copy(result, operands_.receive); }

  /// The result, on rank 0.
  Buffer reduce_to_leader() {
    return reduce_to(0, shape_.rank == 0 && shape_.size > 1 ? schedule_.scratch(input_.size()) : Buffer());
  }

  /// Only the root has `result`. Returns where the root's result is: that, or its input if it is alone.
  Buffer reduce_to(int root, Buffer result) {
    if (shares_work() && shape_.size > 2) {
      const Partition shares = even_shares();
      const Buffer share =
          shape_.rank == root ? shares.block(result, root) : schedule_.scratch(shares.size(shape_.rank, 1));
      reduce_share(shares, share);
      team_.gather(share, result, shares, root);
      return result;
    }
    const Tree tree(shape_.rank, shape_.size, root);
    if (!tree.is_root() && !tree.children.empty()) result = schedule_.scratch(input_.size());
    Buffer partial = input_, spare;
    for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
      absorb(child->first, partial, result, spare);
    }
    if (!tree.is_root()) team_.send(tree.parent, partial);
    schedule_.await();
    return partial;
  }

  /// Receives what a neighbouring range of ranks has combined, and joins it to `partial`, which then is `result`.
  /// `spare` is scratch memory that is made when it is first needed.
  void absorb(int from, Buffer& partial, const Buffer& result, Buffer& spare) {
    if (partial == result && spare.size() != result.size()) spare = schedule_.scratch(result.size());
    const Buffer& incoming = partial == result ? spare : result;
    team_.receive(from, incoming);
    const bool is_left = from < shape_.rank;
    schedule_.reduce(is_left ? incoming : partial, is_left ? partial : incoming, result);
    partial = result;
  }

  /// Partners compute the same expression, so all ranks get the same bits. To leave a power of two, the lowest ranks
  /// first pair up, and the odd one of a pair acts for both.
  void double_recursively(const Buffer& result) {
    const int rank = shape_.rank;
    const int actors = std::bit_floor<unsigned>(shape_.size), pairs = shape_.size - actors;
    const bool paired = rank < 2 * pairs;
    if (paired && rank % 2 == 0) {
      team_.send(rank + 1, input_);
      schedule_.await();
      return team_.receive(rank + 1, result);
    }
    Buffer partial = input_, spare;
    if (paired) absorb(rank - 1, partial, result, spare);
    const int actor = paired ? rank / 2 : rank - pairs;
    for (int bit = 1; bit < actors; bit *= 2) {
      const int other = actor ^ bit;
      const int partner = other < pairs ? 2 * other + 1 : other + pairs;
      team_.send(partner, partial);
      absorb(partner, partial, result, spare);
    }
    if (paired) team_.send(rank - 1, result);
    schedule_.copy(partial, result);
  }

  /// Each rank gets its share of every operand in one round, and combines them. `result` is the caller's share of its
  /// input, or else apart from the input.
  void reduce_share(const Partition& shares, const Buffer& result) {
    const int rank = shape_.rank, size = shape_.size;
    const Buffer own = shares.block(input_, rank);
    const int lowest_other = rank == 0 ? 1 : 0;
    const int in_result = own == result || size == 1 ? 0 : 1;
    const Buffer others = schedule_.scratch((size - 1 - in_result) * own.size());
    const auto operand = [&](int peer) {
      const int slot = peer - (peer > rank ? 1 : 0) - in_result;
      return peer == rank ? own : slot < 0 ? result : others.slice(slot * own.size(), own.size());
    };
    for (std::int64_t distance = 1; distance < size; ++distance) {
      const int to = (rank + distance) % size, from = (rank - distance + size) % size;
      team_.send(to, shares.block(input_, to));
      team_.receive(from, operand(from));
    }
    fold(size, operand, size > 1 ? operand(lowest_other) : result, result);
  }

  /// `partial` holds the results on the way. It is no operand but the first or second.
  void fold(int count, auto operand, const Buffer& partial, const Buffer& result) {
    if (count == 1) return schedule_.copy(operand(0), result);
    for (int index = 1; index < count; ++index) {
      schedule_.reduce(index == 1 ? operand(0) : partial, operand(index), index == count - 1 ? result : partial);
    }
  }

  Buffer gather_everywhere() {
    Buffer all = schedule_.scratch(input_.size() * shape_.peers());
    add_allgather(schedule_, shape_, input_, all);
    return all;
  }

  /// Combines `count` whole operands, as much of them from `offset` on as the caller receives.
  void fold_gathered(const Buffer& all, int count, std::size_t offset) {
    const auto operand = [&](int index) {
      return all.slice(all.size() / count * index + offset, operands_.receive.size());
    };
    // From the right, since a user's function overwrites its right operand.
    const Buffer result = operand(count - 1);
    for (int index = count - 2; index >= 0; --index) schedule_.reduce(operand(index), result, result);
    deliver(result);
  }

  // Streaming. A receiver may not get round to an operand for a long time, so the owner sends it from a copy and waits
  // for nobody. An owner that needs no operand from a receiver still waits for its word that it has started: a loop of
  // reductions would otherwise run ahead and pile up copies.

  void stream_to(int root) {
    if (!is_root(shape_, root)) {
      send_operand(root, root + 1);
      return team_.receive_across(root, {});
    }
    tell_started(shape_.peers());
    fold_streamed(shape_.peers(), input_, operands_.receive.size(), 0);
  }

  void stream_everywhere(std::size_t offset) {
    send_operand(0, shape_.peers());
    fold_streamed(shape_.peers(), input_, input_.size(), offset);
  }

  /// For a scan whose result on this rank combines the first `count` operands.
  void stream_upwards(int count) {
    send_operand(shape_.rank + 1, shape_.size);
    tell_started(shape_.rank);
    for (int peer = shape_.rank + 1; peer < shape_.size; ++peer) team_.receive_across(peer, {});
    if (count > 0) fold_streamed(count, input_, input_.size(), 0);
  }

  /// Whether one rank's shares of all operands would take more room than two whole operands.
  bool are_uneven(const Partition& shares) const {
    std::size_t largest = 0;
    for (int rank = 0; rank < shape_.size; ++rank) largest = std::max(largest, shares.size(rank, 1));
    return largest * shape_.size > 2 * input_.size();
  }

  void stream_shares(const Partition& shares) {
    BufferedSends sends{operands_.send};
    for (int peer = 0; peer < shape_.size; ++peer) {
      if (!is_self(peer)) sends.parts.push_back({peer, shares.offset(peer), shares.size(peer, 1)});
    }
    schedule_.send_buffered(std::move(sends));
    fold_streamed(shape_.size, shares.block(input_, shape_.rank), operands_.receive.size(), 0);
  }

  /// To the peers from `first` up to `end`.
  void send_operand(int first, int end) {
    BufferedSends sends{operands_.send};
    for (int peer = first; peer < end; ++peer) {
      if (!is_self(peer)) sends.parts.push_back({peer, 0, input_.size()});
    }
    schedule_.send_buffered(std::move(sends));
  }

  /// To the first `count` peers.
  void tell_started(int count) {
    for (int peer = 0; peer < count; ++peer) {
      if (!is_self(peer)) team_.send_across(peer, {});
    }
  }

  /// Combines the operands of the first `count` peers, from the right as fold_gathered does. Each comes in a message of
  /// `size` bytes, of which the caller receives those from `offset` on.
  void fold_streamed(int count, const Buffer& own, std::size_t size, std::size_t offset) {
    const bool in_place = input_.data() == operands_.receive.data();
    const Buffer result = in_place ? schedule_.scratch(operands_.receive.size()) : output();
    const Buffer incoming = schedule_.scratch(size);
    for (int peer = count - 1; peer >= 0; --peer) {
      if (!is_self(peer)) team_.receive_across(peer, incoming);
      const Buffer operand = is_self(peer) ? own : incoming.slice(offset, result.size());
      peer == count - 1 ? schedule_.copy(operand, result) : schedule_.reduce(operand, result, result);
    }
    deliver(result);
  }

  Schedule& schedule_;
  const Shape shape_;
  Team team_;
  const Operands& operands_;
  /// The caller's operand, contiguous.
  Buffer input_;
};

}  // namespace

Schedule reduce(Shape shape, const Operands& operands, int root) {
  Schedule schedule;
  if (root != MPI_PROC_NULL) Reducer(schedule, shape, operands).reduce(root);
  return schedule;
}

Schedule allreduce(Shape shape, const Operands& operands) {
  Schedule schedule;
  Reducer(schedule, shape, operands).allreduce();
  return schedule;
}

Schedule reduce_scatter_block(Shape shape, const Operands& operands) {
  Schedule schedule;
  Reducer(schedule, shape, operands).reduce_scatter(Partition(operands.send.size(), shape.size));
  return schedule;
}

Schedule reduce_scatter(Shape shape, const Operands& operands, std::span<const std::size_t> sizes) {
  Schedule schedule;
  Reducer(schedule, shape, operands).reduce_scatter(Partition(sizes));
  return schedule;
}

Schedule scan(Shape shape, const Operands& operands) {
  Schedule schedule;
  Reducer(schedule, shape, operands).scan(true);
  return schedule;
}

Schedule exscan(Shape shape, const Operands& operands) {
  Schedule schedule;
  Reducer(schedule, shape, operands).scan(false);
  return schedule;
}

}  // namespace libdpm::comm
