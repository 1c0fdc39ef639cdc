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

// With k segments, a pipeline takes (k + depth) (latency + size / k), which is least for the k below. The latency is
// given as the bytes that would move in that time. Within a host it is a rendezvous, and perhaps a wait for a
// processor.
Partition ScheduleBuilder::segments_for(std::size_t bytes, int depth, std::size_t unit) const {
  constexpr std::size_t most_segments = 1024;
  const double latency_in_bytes = locality_ == Locality::oversubscribed_host ? 256 << 10
                                  : locality_ == Locality::one_host          ? 64 << 10
                                                                             : 16 << 10;
  const double best = std::sqrt(static_cast<double>(bytes) * depth / latency_in_bytes);
  const std::size_t most = std::min({most_segments, bytes / unit, bytes / 4096});
  return {bytes, std::max(1, static_cast<int>(std::min(best, static_cast<double>(most)))), unit};
}

}  // namespace libdpm::comm
