#include "comm/coll/schedule.hpp"

#include <algorithm>

namespace libdpm::comm {

bool Schedule::needs_user_thread(std::size_t round) const {
  return reduction_.is_users() &&
         std::any_of(steps_.begin() + start_of(round).steps, steps_.begin() + ends_[round].steps,
                     [](const Step& step) { return step.reduces; });
}

void Schedule::add(Transfer::Direction direction, bool local, int rank, const Buffer& buffer) {
  if (!accepts_transfers_) ends_.emplace_back();
  accepts_transfers_ = true;
  transfers_.push_back({direction, local, rank, buffer});
  ends_.back() = {transfers_.size(), steps_.size()};
}

void Schedule::copy(const Buffer& from, const Buffer& to) {
  await();
  if (from != to && from.size() > 0) add({false, from, {}, to});
}

void Schedule::reduce(const Buffer& left, const Buffer& right, const Buffer& result) {
  await();
  add({true, left, right, result});
}

Buffer Schedule::scratch(std::size_t size) {
  scratch_size_ += size;
  return {scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get(), size};
}

void Schedule::add(Step step) {
  if (ends_.empty()) ends_.emplace_back();
  steps_.push_back(std::move(step));
  ends_.back().steps = steps_.size();
}

void Schedule::perform(const Step& step) const {
  if (step.reduces) return reduction_.apply(step.left, step.right, step.result);
  step.result.copy_from(step.left);
}

}  // namespace libdpm::comm
