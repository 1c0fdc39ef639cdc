#pragma once

#include <vector>

#include "comm/transport/contact.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

/// A group as it is told to another: its members, and how to reach them.
struct Roster {
  struct Guided {
    std::vector<Run> ring;
    Contact guide;

    void serialize(auto& archive) { archive(ring, guide); }
  };

  std::vector<Run> runs;
  /// Every member has a contact here, or is in one of the rings.
  std::vector<Contact> contacts;
  std::vector<Guided> rings;

  void serialize(auto& archive) { archive(runs, contacts, rings); }
};

// These take the lock.
Roster roster_of(const Group& group);
/// Keeps the contacts and rings for when they are needed. Throws an Error if a member list is malformed.
Group learn(const Roster& roster);

}  // namespace libdpm::comm
