#include "comm/coll/schedule.hpp"

#include <algorithm>

namespace libdpm::comm {

bool Schedule::reduces(std::size_t round) const {
  return std::ranges::any_of(late_steps(round), [](const Step& step) { return step.kind == Step::Kind::reduce; });
}

void Schedule::open_round() { ends_.push_back({transfers_.size(), steps_.size(), steps_.size()}); }

void Schedule::add(Transfer::Direction direction, bool local, int rank, const Buffer& buffer) {
  if (!accepts_transfers_) open_round();
  accepts_transfers_ = true;
  transfers_.push_back({direction, local, rank, buffer});
  ends_.back().transfers = transfers_.size();
}

void Schedule::copy(const Buffer& from, const Buffer& to) {
  await();
  if (from.size() > 0 && from != to) add(Step::Kind::copy, from, {}, to);
}

void Schedule::copy_meanwhile(const Buffer& from, const Buffer& to) {
  if (from.size() == 0 || from == to) return;
  add(Step::Kind::copy, from, {}, to);
  if (accepts_transfers_) ends_.back().early_steps = steps_.size();
}

void Schedule::copy_rows(const Buffer& from, std::size_t from_stride, const Buffer& to, std::size_t to_stride,
                         std::size_t rows, std::size_t width) {
  await();
  if (rows == 0 || width == 0) return;
  add(Step::Kind::copy, from.slice(0, (rows - 1) * from_stride + width), {},
      to.slice(0, (rows - 1) * to_stride + width));
  steps_.back().rows = rows;
  steps_.back().width = width;
}

void Schedule::reduce(const Buffer& left, const Buffer& right, const Buffer& result) {
  await();
  if (result.size() > 0) add(Step::Kind::reduce, left, right, result);
}

Buffer Schedule::scratch(std::size_t size) {
  if (size == 0) return {};
  scratch_size_ += size;
  return {scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get(), size};
}

void Schedule::add(Step::Kind kind, const Buffer& left, const Buffer& right, const Buffer& result) {
  if (ends_.empty()) open_round();
  steps_.push_back({kind, left, right, result});
  ends_.back().steps = steps_.size();
}

void Schedule::perform(const Step& step) const {
  if (step.kind == Step::Kind::reduce) return reduction_.apply(step.left, step.right, step.result);
  if (step.rows == 1) return step.result.copy_from(step.left);
  const auto stride = [&](const Buffer& buffer) { return (buffer.size() - step.width) / (step.rows - 1); };
  const std::size_t from_stride = stride(step.left), to_stride = stride(step.result);
  for (std::size_t row = 0; row < step.rows; ++row) {
    std::memcpy(step.result.data() + row * to_stride, step.left.data() + row * from_stride, step.width);
  }
}

}  // namespace libdpm::comm
