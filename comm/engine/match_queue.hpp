#pragma once

#include <array>
#include <map>
#include <span>
#include <tuple>

#include "comm/transport/hooks.hpp"
#include "comm/transport/packet.hpp"

namespace libdpm::comm {

/// Stands for MPI_ANY_SOURCE and MPI_ANY_TAG, whose values differ between MPIs.
inline constexpr int any = -1;

struct Envelope {
  TrafficClass traffic_class = TrafficClass::user;
  int source = any;
  int tag = any;

  /// Either may have wildcards.
  bool matches(const Envelope& other) const {
    return traffic_class == other.traffic_class && (source == other.source || source == any || other.source == any) &&
           (tag == other.tag || tag == any || other.tag == any);
  }
};

/// Something that waits in a MatchQueue.
struct Queued : Hook<Queued> {
  Envelope envelope;
  std::uint64_t arrival = 0;
};

/// Posted receives, or unexpected messages, in MPI's matching order.
///
/// Nearly always the match is among the first few, and walking the list is fastest. Once a search gets further than
/// that, the queue keeps an index until it is next empty, and every operation takes logarithmic time.
class RawMatchQueue {
 public:
  /// Wildcards are on one side only: in the entries, or in what is looked for.
  enum class Holds { patterns, messages };

  explicit RawMatchQueue(Holds holds) : holds_(holds) {}

  bool empty() const { return entries_.empty(); }

  void push(Queued& entry) {
    entry.arrival = ++arrivals_;
    entries_.push_back(entry);
    if (!index_.empty()) [[unlikely]]
      add_to_index(entry);
  }

  /// The oldest entry that matches, or null.
  Queued* find(const Envelope& wanted) {
    int walked = 0;
    for (Queued& entry : entries_) {
      if (entry.envelope.matches(wanted)) return &entry;
      if (++walked == longest_walk) return find_in_index(wanted);
    }
    return nullptr;
  }

  void remove(Queued& entry) {
    entry.unlink();
    if (!index_.empty()) [[unlikely]]
      remove_from_index(entry);
  }

 protected:
  HookedList<Queued> entries_;

 private:
  static constexpr int longest_walk = 16;
  using Key = std::tuple<TrafficClass, int, int, std::uint64_t>;

  Queued* find_in_index(const Envelope& wanted);
  void add_to_index(Queued& entry);
  void remove_from_index(const Queued& entry);

  Holds holds_;
  std::uint64_t arrivals_ = 0;
  std::map<Key, Queued*> index_;
};

template <class Entry>
class MatchQueue : public RawMatchQueue {
 public:
  using RawMatchQueue::RawMatchQueue;

  Entry* find(const Envelope& wanted) { return static_cast<Entry*>(RawMatchQueue::find(wanted)); }

  /// Oldest first. The visitor may remove the entry that it is given.
  void for_each(auto&& visit) {
    for (auto next = entries_.begin(); next != entries_.end();) visit(static_cast<Entry&>(*next++));
  }
};

}  // namespace libdpm::comm
