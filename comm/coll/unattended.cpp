// Nonblocking reductions with an operation of the user's. Small operands are gathered, and large ones streamed.
//
// In a stream, a receiver may not get round to an operand for a long time, so the owner sends it from a copy and waits
// for nobody. An owner that needs no operand from a receiver still waits for its word that it has started: a loop of
// reductions would otherwise run ahead and pile up copies.

#include "comm/coll/reducer.hpp"

namespace libdpm::comm::unattended {
namespace {

/// Up to this size, a link to every owner would take more memory than all the operands do.
constexpr std::size_t largest_gathered_operand = 8 << 10;

bool streams(const Reducer& reducer) {
  return std::max(reducer.input.size(), reducer.operands.receive.size()) > largest_gathered_operand;
}

bool is_self(const Reducer& reducer, int peer) { return !reducer.shape.is_inter() && peer == reducer.shape.rank; }

Buffer gather_everywhere(const Reducer& reducer) {
  Buffer all = reducer.schedule.scratch(reducer.input.size() * reducer.shape.peers());
  add_allgather(reducer.schedule, reducer.shape, reducer.input, all);
  return all;
}

/// Combines `count` whole operands, as much of them from `offset` on as the caller receives.
void fold_gathered(const Reducer& reducer, const Buffer& all, int count, std::size_t offset) {
  const auto operand = [&](int index) {
    return all.slice(all.size() / count * index + offset, reducer.operands.receive.size());
  };
  // From the right, since a user's function overwrites its right operand.
  const Buffer result = operand(count - 1);
  for (int index = count - 2; index >= 0; --index) reducer.schedule.reduce(operand(index), result, result);
  reducer.deliver(result);
}

/// To the peers from `first` up to `end`.
void send_operand(const Reducer& reducer, int first, int end) {
  BufferedSends sends{reducer.operands.send};
  for (int peer = first; peer < end; ++peer) {
    if (!is_self(reducer, peer)) sends.parts.push_back({peer, 0, reducer.input.size()});
  }
  reducer.schedule.send_buffered(std::move(sends));
}

/// To the first `count` peers.
void tell_started(const Reducer& reducer, int count) {
  for (int peer = 0; peer < count; ++peer) {
    if (!is_self(reducer, peer)) reducer.ranks.send_across(peer, {});
  }
}

/// Combines the operands of the first `count` peers, from the right as fold_gathered does. Each comes in a message of
/// `size` bytes, of which the caller receives those from `offset` on.
void fold_streamed(const Reducer& reducer, int count, const Buffer& own, std::size_t size, std::size_t offset) {
  Schedule& schedule = reducer.schedule;
  const Buffer result = reducer.separate_output(), incoming = schedule.scratch(size);
  for (int peer = count - 1; peer >= 0; --peer) {
    if (!is_self(reducer, peer)) reducer.ranks.receive_across(peer, incoming);
    const Buffer operand = is_self(reducer, peer) ? own : incoming.slice(offset, result.size());
    peer == count - 1 ? schedule.copy(operand, result) : schedule.reduce(operand, result, result);
  }
  reducer.deliver(result);
}

/// Every rank gets every operand, and combines the bytes from `offset` on.
void combine_everywhere(const Reducer& reducer, std::size_t offset) {
  const int peers = reducer.shape.peers();
  if (!streams(reducer)) return fold_gathered(reducer, gather_everywhere(reducer), peers, offset);
  send_operand(reducer, 0, peers);
  fold_streamed(reducer, peers, reducer.input, reducer.input.size(), offset);
}

/// Whether one rank's shares of all operands would take more room than two whole operands.
bool are_uneven(const Partition& shares) {
  std::size_t largest = 0;
  for (int rank = 0; rank < shares.count(); ++rank) largest = std::max(largest, shares.size(rank, 1));
  return largest * shares.count() > 2 * shares.total();
}

void stream_shares(const Reducer& reducer, const Partition& shares) {
  BufferedSends sends{reducer.operands.send};
  for (int peer = 0; peer < shares.count(); ++peer) {
    if (!is_self(reducer, peer)) sends.parts.push_back({peer, shares.offset(peer), shares.size(peer, 1)});
  }
  reducer.schedule.send_buffered(std::move(sends));
  const Buffer own = shares.block(reducer.input, reducer.shape.rank);
  fold_streamed(reducer, shares.count(), own, own.size(), 0);
}

}  // namespace

void reduce(const Reducer& reducer, int root) {
  const int peers = reducer.shape.peers();
  const std::size_t size = reducer.operands.receive.size();
  const bool receives = is_root(reducer.shape, root);
  if (!streams(reducer)) {
    const Buffer all = reducer.schedule.scratch(receives ? size * peers : 0);
    add_gather(reducer.schedule, reducer.shape, reducer.input, all, root);
    if (receives) fold_gathered(reducer, all, peers, 0);
  } else if (receives) {
    tell_started(reducer, peers);
    fold_streamed(reducer, peers, reducer.input, size, 0);
  } else {
    send_operand(reducer, root, root + 1);
    reducer.ranks.receive_across(root, {});
  }
}

void allreduce(const Reducer& reducer) { combine_everywhere(reducer, 0); }

void reduce_scatter(const Reducer& reducer, const Partition& shares) {
  // A group does not know how the other shares its result out.
  if (reducer.shape.is_inter()) return combine_everywhere(reducer, shares.offset(reducer.shape.rank));
  if (streams(reducer) && are_uneven(shares)) return stream_shares(reducer, shares);
  const Buffer result = reducer.separate_output();
  add_pairwise_reduce_scatter(reducer.ranks, reducer.input, result, shares);
  reducer.deliver(result);
}

void scan(const Reducer& reducer, Scan kind) {
  const int rank = reducer.shape.rank, count = kind == Scan::inclusive ? rank + 1 : rank;
  if (!streams(reducer)) {
    const Buffer all = gather_everywhere(reducer);
    if (count > 0) fold_gathered(reducer, all.slice(0, count * reducer.input.size()), count, 0);
    return;
  }
  send_operand(reducer, rank + 1, reducer.shape.size);
  tell_started(reducer, rank);
  for (int peer = rank + 1; peer < reducer.shape.size; ++peer) reducer.ranks.receive_across(peer, {});
  if (count > 0) fold_streamed(reducer, count, reducer.input, reducer.input.size(), 0);
}

}  // namespace libdpm::comm::unattended
