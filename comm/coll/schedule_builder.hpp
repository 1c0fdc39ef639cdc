#pragma once

#include <mpi.h>

#include <functional>

#include "comm/coll/algorithms.hpp"
#include "comm/coll/partition.hpp"
#include "comm/coll/selection.hpp"

namespace libdpm::comm {

/// Adds to a schedule the caller's transfers among a set of ranks: its own group, or a subset such as the ranks of its
/// host. An algorithm sees them as ranks 0 to size - 1, so any can be a stage of another.
class ScheduleBuilder {
 public:
  /// Among the caller's own group. `commutes` is about the schedule's reduction.
  ScheduleBuilder(Schedule& schedule, Shape shape, bool commutes = true)
      : schedule(schedule),
        rank(shape.rank),
        size(shape.size),
        is_inter_(shape.is_inter()),
        commutes_(commutes),
        tuning_(shape.tuning),
        locality_(locality_of(shape.tuning)) {}

  /// Among `count` of this one's ranks, which `member` lists. The caller is at `own`, unless it adds nothing. It refers
  /// to this builder.
  ScheduleBuilder subset(int own, int count, Locality locality, std::function<int(int)> member) const;

  void send(int to, const Buffer& data) const { add(Transfer::Direction::send, to, data); }
  void receive(int from, const Buffer& data) const { add(Transfer::Direction::receive, from, data); }

  /// To and from the ranks that a point-to-point call would name.
  void send_across(int to, const Buffer& data) const { schedule.add(Transfer::Direction::send, false, to, data); }
  void receive_across(int from, const Buffer& data) const {
    schedule.add(Transfer::Direction::receive, false, from, data);
  }

  /// Rank 0 of each group sends to the other.
  void swap_between_leaders(const Buffer& out, const Buffer& in) const;

  /// The caller's block to itself. It overlaps the transfers just added, and ends their round.
  void keep(const Buffer& from, const Buffer& to) const;

  /// The rank that is `distance` further on, going round. The distance is within size of 0.
  int rank_at(std::int64_t distance) const {
    const std::int64_t other = rank + distance;
    return static_cast<int>(other < 0 ? other + size : other >= size ? other - size : other);
  }

  Algorithm select(Family family, std::size_t bytes) const {
    return select_algorithm(family, {locality_, size, bytes, commutes_, tuning_});
  }
  /// The segments in which a message passes through a pipeline of `depth` stages.
  Partition segments_for(std::size_t size, int depth, std::size_t unit = 1) const;
  /// For a node-aware algorithm, once it has been selected.
  const HostMap& hosts() const { return *tuning_->hosts; }

  Schedule& schedule;
  const int rank;
  const int size;

 private:
  void add(Transfer::Direction direction, int peer, const Buffer& data) const {
    schedule.add(direction, is_inter_, member_ ? member_(peer) : peer, data);
  }

  bool is_inter_;
  bool commutes_;
  const Tuning* tuning_;
  Locality locality_;
  /// A subset's ranks in the group.
  std::function<int(int)> member_;
};

inline bool is_root(Shape shape, int root) { return root == (shape.is_inter() ? MPI_ROOT : shape.rank); }

}  // namespace libdpm::comm
