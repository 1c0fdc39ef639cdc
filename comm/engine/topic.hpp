#pragma once

namespace libdpm::comm {

/// What a piece of mail is about.
enum class Topic {
  exchange,
  directory,
  vote,
  /// The sender's Network::recent_failures(), just before it leaves.
  failures_seen,
  // These have the route of a context.
  agreement,
  revocation,
  /// The same outside the Revocation's tree. It may come after the context is gone, and is then ignored.
  revocation_warning,
  count,
};

}  // namespace libdpm::comm
