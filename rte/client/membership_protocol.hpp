#pragma once

// The ranks of a resilient job have no native MPI in common. They learn each other's addresses, and of each other's
// ends, from their process manager.

#include <string>
#include <variant>
#include <vector>

#include "rte/base/bytes.hpp"

namespace libdpm::rte::membership {

/// Asks for a rank's address. The answer comes once that rank has arrived or ended.
struct LookUp {
  int rank = 0;
  void serialize(auto& archive) { archive(rank); }
};

/// The sender has lost its link to that rank, and has not heard of its end. The manager then ends it.
struct Unreachable {
  int rank = 0;
  std::string cause;
  void serialize(auto& archive) { archive(rank, cause); }
};

using Request = std::variant<LookUp, Unreachable>;

struct RankEnd {
  int rank = 0;
  /// If not, it has finalized.
  bool has_failed = false;
  /// A clause, such as "it was killed by signal 9 (SIGKILL)".
  std::string cause;
  void serialize(auto& archive) { archive(rank, has_failed, cause); }
};

struct News {
  /// As the ranks that were asked for have given them.
  std::vector<Bytes> addresses;
  /// In the order in which they happened. A rank hears of each once.
  std::vector<RankEnd> ends;
  void serialize(auto& archive) { archive(addresses, ends); }
};

}  // namespace libdpm::rte::membership
