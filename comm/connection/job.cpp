#include "comm/connection/job.hpp"

#include "comm/connection/network.hpp"

namespace libdpm::comm {

Job::~Job() { network_.forget(id); }

Error Job::error() const {
  if (state == State::finalized) return {Failure::other, fmt::format("job {} has finalized", to_string(id))};
  return {Failure::process_aborted, fmt::format("job {} has failed: {}", to_string(id), cause)};
}

[[gnu::noinline]] Peer& Job::peer(int rank) { return peers.try_emplace(rank, network_, *this, rank).first->second; }

Peer* Job::linked_peer() {
  for (auto& [rank, peer] : peers) {
    if (peer.connection.is_open()) return &peer;
  }
  return nullptr;
}

}  // namespace libdpm::comm
