#include "comm/transport/job.hpp"

#include "comm/transport/network.hpp"

namespace libdpm::comm {

Job::~Job() { network_.forget(id); }

Error Job::error() const {
  if (state == State::finalized) return {Failure::other, fmt::format("job {} has finalized", to_string(id))};
  return {Failure::process_aborted, fmt::format("job {} has failed: {}", to_string(id), cause)};
}

[[gnu::noinline]] Peer& Job::find_peer(int rank) {
  recent_ = &peers.try_emplace(rank, *this, ProcessName{id, rank}).first->second;
  return *recent_;
}

[[gnu::flatten]] void Job::arrived(ByteView header, ByteView payload) {
  network_.receive(*this, header, {.bytes = payload, .size = payload.size()});
}

void Job::announced(ByteView header, Rendezvous payload, std::size_t size) {
  network_.receive(*this, header, {.rendezvous = std::move(payload), .size = size});
}

void Job::troubled(const char* reason) { network_.suspect(*this, fmt::format("UCX lost touch with it: {}", reason)); }

}  // namespace libdpm::comm
