#pragma once

#include <memory>
#include <vector>

#include "comm/connection/link_protocol.hpp"
#include "comm/run/task.hpp"
#include "group/group.hpp"

namespace libdpm::comm {

/// A group as it is told to another: its members, and how to reach them.
struct MemberList {
  struct Guided {
    std::vector<Run> ring;
    BusinessCard guide;

    void serialize(auto& archive) { archive(ring, guide); }
  };

  std::vector<Run> runs;
  /// Every member has a business card here, is in one of the rings, or has ended.
  std::vector<BusinessCard> cards;
  std::vector<Guided> rings;
  /// In the resilient jobs.
  std::vector<link::Ended> ends;

  void serialize(auto& archive) { archive(runs, cards, rings, ends); }
};

/// A group whose members this process can go on reaching without a communicator: it keeps their jobs' records, which
/// hold the addresses. Not for use with the lock.
class KnownGroup : public Group {
 public:
  KnownGroup(ProgressEngine& engine, Group members);
  KnownGroup(const KnownGroup&) = delete;
  KnownGroup(KnownGroup&&) = default;
  ~KnownGroup();

 private:
  ProgressEngine& engine_;
  std::vector<std::shared_ptr<Job>> jobs_;
};

// These take the lock.
/// Other jobs cannot ask the process manager of a resilient job, so this first has it give the addresses of all
/// members.
Task<MemberList> member_list_of(ProgressEngine& engine, Group group);
/// Keeps the business cards and rings for when they are needed. Throws an Error if a member list is malformed.
KnownGroup learn(ProgressEngine& engine, const MemberList& member_list);

}  // namespace libdpm::comm
