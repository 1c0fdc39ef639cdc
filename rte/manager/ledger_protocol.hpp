#pragma once

// What the process managers of one tree say to the one among them that keeps the count of slots.

#include <variant>

#include "rte/base/bytes.hpp"
#include "rte/base/secret.hpp"
#include "rte/hosts/allocation.hpp"

namespace libdpm::rte::ledger {

/// The first frame.
struct Join {
  Secret secret;
  void serialize(auto& archive) { archive(secret); }
};

/// Answered, when it is this manager's turn to place a job, by the Account of all the others.
struct Ask {
  void serialize(auto&) {}
};

/// What this manager's jobs hold now.
struct Report {
  Tally spawned;
  std::vector<Host> added;
  bool ends_turn = false;
  void serialize(auto& archive) { archive(spawned, added, ends_turn); }
};

using Message = std::variant<Join, Ask, Report, Account>;

Bytes to_frame(const Message& message);
Message read_message(ByteView frame);

}  // namespace libdpm::rte::ledger
