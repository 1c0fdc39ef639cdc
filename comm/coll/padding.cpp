#include "comm/coll/padding.hpp"

#include "comm/coll/stages.hpp"

namespace libdpm::comm {
namespace {

BlockSizes sizes_of(Blocks blocks) {
  BlockSizes sizes;
  for (const Buffer& block : blocks) {
    sizes.largest = std::max<std::uint64_t>(sizes.largest, block.size());
    sizes.count += block.size() > 0 ? 1 : 0;
  }
  return sizes;
}

/// Empty blocks need no message but take a slot, so the table is asked about the bytes for each message that is saved.
std::size_t slot_for(Shape shape, Family family, BlockSizes sizes) {
  if (sizes.count == 0) return 0;
  const std::size_t bytes = sizes.largest * (shape.size / sizes.count);
  const Algorithm algorithm =
      select_algorithm(family, {locality_of(shape.tuning), shape.size, bytes, true, shape.tuning});
  return algorithm == Algorithm::padded ? sizes.largest : 0;
}

}  // namespace

bool may_pad(Shape shape, Family family) {
  return !shape.is_inter() && slot_for(shape, family, {1, static_cast<std::uint64_t>(shape.size)}) > 0;
}

Schedule learn_sizes(Shape shape, Family family, Blocks blocks, std::optional<int> root,
                     std::function<Schedule(Blocks, std::size_t)> plan_rest) {
  Schedule schedule;
  const ScheduleBuilder ranks(schedule, shape);
  const BlockSizes own = sizes_of(blocks);
  const Buffer findings = schedule.scratch(sizeof own);
  findings.copy_from({&own, sizeof own});
  if (root) {
    add_bcast(ranks, findings, *root);
  } else {
    schedule.reduce_with(Reduction(MPI_MAX, MPI_UINT64_T));
    add_allreduce(ranks, findings, findings);
  }
  auto plan = [shape, family, findings, kept = std::vector(blocks.begin(), blocks.end()), rest = std::move(plan_rest)] {
    BlockSizes sizes;
    Buffer(&sizes, sizeof sizes).copy_from(findings);
    return rest(kept, slot_for(shape, family, sizes));
  };
  schedule.continue_with({findings, std::move(plan)});
  return schedule;
}

std::optional<Buffer> as_one_buffer(Blocks blocks) {
  std::byte* start = nullptr;
  std::size_t size = 0;
  for (const Buffer& block : blocks) {
    if (block.size() == 0) continue;
    if (size == 0) start = block.data();
    if (!block.is_contiguous() || block.data() != displaced(start, size)) return {};
    size += block.size();
  }
  return Buffer(start, size);
}

Slots::Slots(const ScheduleBuilder& ranks, Blocks blocks, std::size_t slot) : ranks_(ranks), slot_(slot) {
  const bool are_full = std::ranges::all_of(blocks, [&](const Buffer& block) { return block.size() == slot; });
  if (const std::optional<Buffer> row = as_one_buffer(blocks); row && are_full) {
    all_ = *row;
    return;
  }
  blocks_ = blocks;
  all_ = ranks.schedule.scratch(blocks.size() * slot);
  // The padding travels too.
  std::fill_n(all_.data(), all_.size(), std::byte());
}

void Slots::copy_in() const {
  for (std::size_t index = 0; index < blocks_.size(); ++index) ranks_.keep(blocks_[index], (*this)[index]);
}

void Slots::copy_out() const {
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    if (blocks_[index].size() > 0) ranks_.schedule.copy((*this)[index], blocks_[index]);
  }
}

}  // namespace libdpm::comm
