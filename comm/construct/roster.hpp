#pragma once

#include <vector>

#include "comm/transport/contact.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

/// A group as it is told to another: its members, and how to reach them.
struct Roster {
  std::vector<Run> runs;
  std::vector<Contact> contacts;

  void serialize(auto& archive) { archive(runs, contacts); }
};

// These take the lock.
Roster roster_of(const Group& group);
/// Keeps the contacts for when they are needed. Throws an Error if the member list is malformed.
Group learn(const Roster& roster);

}  // namespace libdpm::comm
