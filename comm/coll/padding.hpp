#pragma once

// Collectives whose blocks differ, where a rank does not know the others' sizes and so cannot pass their blocks on.
// Once all know the largest, every block can be padded to a *slot* of that size, and travel as equal blocks do.

#include "comm/coll/schedule_builder.hpp"

namespace libdpm::comm {

/// Of the blocks that one rank has for all, or the greatest values that any rank has.
struct BlockSizes {
  std::uint64_t largest = 0;
  /// Of those that are not empty.
  std::uint64_t count = 0;
};

/// Whether the ranks are enough for padding to pay at some size.
bool may_pad(Shape shape, Family family);

/// Has the ranks learn the sizes of the root's blocks, or without a root of everyone's, and then plans the rest. That
/// gets a copy of `blocks`, and the size of a slot, which is 0 where padding would cost more than it saves.
Schedule learn_sizes(Shape shape, Family family, Blocks blocks, std::optional<int> root,
                     std::function<Schedule(Blocks, std::size_t slot)> plan_rest);

/// The blocks as one buffer, if they follow each other in memory.
std::optional<Buffer> as_one_buffer(Blocks blocks);

/// A row of slots for some blocks. If those are such a row already, nothing is copied.
class Slots {
 public:
  Slots(const ScheduleBuilder& ranks, Blocks blocks, std::size_t slot);

  const Buffer& all() const { return all_; }
  Buffer operator[](std::size_t index) const { return all_.slice(index * slot_, slot_); }

  void copy_in() const;
  void copy_out() const;

 private:
  const ScheduleBuilder& ranks_;
  /// Empty if they are their own slots.
  Blocks blocks_;
  std::size_t slot_;
  Buffer all_;
};

}  // namespace libdpm::comm
