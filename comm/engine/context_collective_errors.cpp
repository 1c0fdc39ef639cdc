// Collectives that a member has failed. With a bad root or count it cannot know who waits for it, so the word goes
// to all: each member passes it on, once, to its neighbours in a ring.

#include "comm/engine/context.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/engine/progress_engine.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {

void Context::fail_collective(int tag, const Error& cause) {
  if (!failed_collectives_.try_emplace(tag, cause).second || !is_open()) return;
  is_untroubled_ = false;
  pass_on_collective_error(tag, cause);
  sweep();
}

void Context::pass_on_collective_error(int tag, const Error& cause) {
  const Bytes content = rte::encode(cause);
  for (const int member : ring_neighbours(membership_.self, membership_.everyone.size())) {
    Peer& peer = *destination(member).peer;
    note_traffic(peer);
    engine_.notify(peer, PacketKind::failed_collective, tag, &route_, content);
  }
}

void Context::forget_collective_errors(int first_tag, int count) {
  std::erase_if(failed_collectives_,
                [&](const auto& entry) { return entry.first >= first_tag && entry.first - first_tag < count; });
}

}  // namespace libdpm::comm
