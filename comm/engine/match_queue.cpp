#include "comm/engine/match_queue.hpp"

namespace libdpm::comm {
namespace {

/// Visits the envelope, and if it is a message's, also the three patterns with wildcards that match it.
void for_each_form(const Envelope& envelope, bool is_message, auto&& visit) {
  visit(envelope.source, envelope.tag);
  if (!is_message) return;
  visit(any, envelope.tag);
  visit(envelope.source, any);
  visit(any, any);
}

}  // namespace

void RawMatchQueue::add_to_index(Queued& entry) {
  for_each_form(entry.envelope, holds_ == Holds::messages, [&](int source, int tag) {
    index_.emplace(Key{entry.envelope.traffic_class, source, tag, entry.arrival}, &entry);
  });
}

void RawMatchQueue::remove_from_index(const Queued& entry) {
  for_each_form(entry.envelope, holds_ == Holds::messages, [&](int source, int tag) {
    index_.erase(Key{entry.envelope.traffic_class, source, tag, entry.arrival});
  });
}

Queued* RawMatchQueue::find_in_index(const Envelope& wanted) {
  if (index_.empty()) {
    for (Queued& entry : entries_) add_to_index(entry);
  }
  Queued* oldest = nullptr;
  for_each_form(wanted, holds_ == Holds::patterns, [&](int source, int tag) {
    const auto first = index_.lower_bound(Key{wanted.traffic_class, source, tag, 0});
    if (first == index_.end() || first->first != Key{wanted.traffic_class, source, tag, first->second->arrival}) return;
    if (oldest == nullptr || first->second->arrival < oldest->arrival) oldest = first->second;
  });
  return oldest;
}

}  // namespace libdpm::comm
