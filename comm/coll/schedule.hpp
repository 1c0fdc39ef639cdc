#pragma once

#include <boost/container/small_vector.hpp>

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "comm/data/buffer.hpp"
#include "comm/data/reduction.hpp"

namespace libdpm::comm {

struct Transfer {
  enum class Direction { send, receive } direction;
  /// On an intercommunicator: `rank` is in the caller's own group.
  bool local;
  int rank;
  Buffer buffer;
};

/// Sends that nobody waits for, as with MPI_Bsend. They go out from one copy of `data`, before a schedule's first
/// round.
struct BufferedSends {
  struct Part {
    /// As a point-to-point call would name it.
    int rank;
    std::size_t offset;
    std::size_t size;
  };

  Buffer data;
  std::vector<Part> parts;
};

/// Work on the caller's own memory.
struct Step {
  enum class Kind { copy, reduce } kind;
  /// A copy has no right operand.
  Buffer left, right, result;
  /// A strided copy takes this many rows of `width` bytes. Both buffers reach from their first row to their last.
  std::size_t rows = 1, width = 0;
};

class Schedule;

/// The rest of a collective, which cannot be planned before a schedule's rounds have left their result in `findings`.
struct Continuation {
  Buffer findings;
  /// Any thread may call it.
  std::function<Schedule()> plan;
};

/// One rank's part in a collective, as data. To run it, take each round in turn: start its transfers in order, call
/// while_waiting, wait for them all, and call finish_round. Then plan and run its continuation, if it has one. The
/// transfers share a tag, and must match in order for each pair of ranks. No round needs its sends to be buffered.
///
/// It reads its inputs when it runs, and can run any number of times. Moving it leaves its buffers valid.
class Schedule {
 public:
  Schedule() = default;
  Schedule(Schedule&&) noexcept = default;
  Schedule& operator=(Schedule&&) noexcept = default;

  std::size_t rounds() const { return ends_.size(); }

  std::span<const Transfer> transfers(std::size_t round) const {
    return {transfers_.data() + start_of(round).transfers, transfers_.data() + ends_[round].transfers};
  }

  const BufferedSends& buffered_sends() const { return buffered_sends_; }
  /// Null for most.
  const Continuation* continuation() const { return continuation_.get(); }
  bool does_nothing() const { return ends_.empty() && buffered_sends_.parts.empty() && !continuation_; }

  /// The copies that overlap a round's transfers, and the steps that follow them.
  std::span<const Step> early_steps(std::size_t round) const {
    return {steps_.data() + start_of(round).steps, steps_.data() + ends_[round].early_steps};
  }
  std::span<const Step> late_steps(std::size_t round) const {
    return {steps_.data() + ends_[round].early_steps, steps_.data() + ends_[round].steps};
  }

  void while_waiting(std::size_t round) {
    for (const Step& step : early_steps(round)) perform(step);
  }
  void finish_round(std::size_t round) {
    for (const Step& step : late_steps(round)) perform(step);
  }

  /// Whether finish_round calls an operation of the user's, and so the host.
  bool needs_user_thread(std::size_t round) const { return reduction_.is_users() && reduces(round); }

  /// Whether it costs little to keep: it has little memory, and holds no operation of the user's.
  bool is_light() const {
    return !reduction_.is_users() && !continuation_ && scratch_size_ <= (16 << 10) && transfers_.size() <= 64;
  }

  // Building. What is added happens in the order given, except that transfers with nothing between them overlap.

  void add(Transfer::Direction direction, bool local, int rank, const Buffer& buffer);
  void send_buffered(BufferedSends sends) { buffered_sends_ = std::move(sends); }
  void continue_with(Continuation continuation) {
    continuation_ = std::make_unique<Continuation>(std::move(continuation));
  }
  /// What follows waits for the transfers so far.
  void await() { accepts_transfers_ = false; }
  void copy(const Buffer& from, const Buffer& to);
  /// A copy that overlaps the transfers just added, none of which writes `from` or touches `to`.
  void copy_meanwhile(const Buffer& from, const Buffer& to);
  /// `rows` pieces of `width` bytes. In each of the two contiguous buffers, one begins a stride after the other.
  void copy_rows(const Buffer& from, std::size_t from_stride, const Buffer& to, std::size_t to_stride, std::size_t rows,
                 std::size_t width);

  /// A schedule has one reduction. See Reduction::apply.
  void reduce_with(const Reduction& reduction) { reduction_ = reduction; }
  const Reduction& reduction() const { return reduction_; }
  void reduce(const Buffer& left, const Buffer& right, const Buffer& result);

  /// Memory that lasts as long as the schedule.
  Buffer scratch(std::size_t size);

 private:
  struct Position {
    std::size_t transfers = 0;
    std::size_t early_steps = 0;
    std::size_t steps = 0;
  };

  Position start_of(std::size_t round) const { return round == 0 ? Position() : ends_[round - 1]; }
  bool reduces(std::size_t round) const;
  void open_round();
  void add(Step::Kind kind, const Buffer& left, const Buffer& right, const Buffer& result);
  void perform(const Step& step) const;

  // Among a few ranks, a collective fits these.
  boost::container::small_vector<Transfer, 6> transfers_;
  boost::container::small_vector<Step, 2> steps_;
  boost::container::small_vector<Position, 4> ends_;
  boost::container::small_vector<std::unique_ptr<std::byte[]>, 2> scratch_;
  std::size_t scratch_size_ = 0;
  BufferedSends buffered_sends_;
  std::unique_ptr<Continuation> continuation_;
  Reduction reduction_;
  bool accepts_transfers_ = false;
};

}  // namespace libdpm::comm
