#pragma once

#include <vector>

#include "comm/connection/job.hpp"

namespace libdpm::comm {

class ProgressEngine;

/// A question for a member's address. It travels round a Ring to the first process that knows, and back the same way,
/// so it opens no link to the asker.
struct Inquiry {
  ProcessName target;
  /// From the asker to the process that sent it last.
  std::vector<ProcessName> path;
  std::optional<BusinessCard> answer;

  void serialize(auto& archive) { archive(target, path, answer); }
};

/// Finds the addresses that this process was not told, and answers others' inquiries. All of it needs the lock.
class Directory {
 public:
  explicit Directory(ProgressEngine& engine) : engine_(engine) {}

  /// Asks for the peer's address, and links to it once that has come. False if there is nobody to ask.
  bool locate(Peer& peer);

  void take_mail(ByteView content);

  /// Keeps a ring, unless one with these members is known.
  void add(Job& job, Ring ring);

 private:
  /// Gives whom it went to, which is this process if that knows the answer. Nothing if there is nobody to ask.
  std::optional<ProcessName> forward(Inquiry inquiry);
  void answer(Inquiry inquiry);

  ProgressEngine& engine_;
  /// A neighbour may finish forming a ring, and pass an inquiry on, before this process has.
  std::vector<Inquiry> early_;
};

}  // namespace libdpm::comm
