#include "comm/coll/schedule_builder.hpp"

#include <cmath>

namespace libdpm::comm {

ScheduleBuilder ScheduleBuilder::subset(int own, int count, Locality locality, std::function<int(int)> member) const {
  ScheduleBuilder part(schedule, {own, count, 0}, commutes_);
  part.is_inter_ = is_inter_;
  part.locality_ = locality;
  if (member_) member = [this, inner = std::move(member)](int index) { return member_(inner(index)); };
  part.member_ = std::move(member);
  return part;
}

void ScheduleBuilder::swap_between_leaders(const Buffer& out, const Buffer& in) const {
  if (rank != 0) return;
  send_across(0, out);
  receive_across(0, in);
  schedule.await();
}

void ScheduleBuilder::keep(const Buffer& from, const Buffer& to) const {
  if (from.size() <= to.size()) {
    schedule.copy_meanwhile(from, to);
  } else {
    // As a message, it is reported as truncated like any other rank's block.
    receive(rank, to);
    send(rank, from);
  }
  schedule.await();
}

// With k segments, a pipeline takes (k + depth) (latency + size / k). That is least for the k below, where a message's
// latency is worth about 16 KiB of transfer, between hosts and within one.
Partition segments_for(std::size_t size, int depth, std::size_t unit) {
  constexpr double latency_in_bytes = 16 << 10, most_segments = 1024;
  const double best = std::sqrt(static_cast<double>(size) * depth / latency_in_bytes);
  const double most = std::min({most_segments, static_cast<double>(size / unit), size / 4096.0});
  return {size, static_cast<int>(std::max(1.0, std::min(best, most))), unit};
}

}  // namespace libdpm::comm
