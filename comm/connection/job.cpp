#include "comm/connection/job.hpp"

#include "comm/connection/network.hpp"

namespace libdpm::comm {

Job::~Job() { network_.forget(id); }

Job::State Job::state_of(int rank) const {
  if (!is_resilient(id)) return state;
  const auto ending = endings.find(rank);
  return ending != endings.end() && ending->second.is_concluded ? ending->second.verdict : State::running;
}

Error Job::error(int rank) const {
  const ProcessName domain = failure_domain_of({id, rank});
  const Ending& ending = endings.at(domain.rank);
  if (ending.verdict == State::finalized) return {Failure::other, fmt::format("{} has finalized", to_string(domain))};
  return {Failure::process_aborted, fmt::format("{} has failed: {}", to_string(domain), ending.cause)};
}

void Job::append_news(std::vector<link::Ended>& news) const {
  for (const auto& [rank, ending] : endings) {
    if (ending.is_concluded) news.push_back({{id, rank}, ending.verdict == State::failed, ending.cause});
  }
}

[[gnu::noinline]] Peer& Job::peer(int rank) { return peers.try_emplace(rank, network_, *this, rank).first->second; }

Peer* Job::linked_peer() {
  for (auto& [rank, peer] : peers) {
    if (peer.connection.is_open()) return &peer;
  }
  return nullptr;
}

}  // namespace libdpm::comm
