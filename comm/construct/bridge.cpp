#include "comm/construct/bridge.hpp"

#include "comm/engine/irrevocable_tag.hpp"
#include "comm/native/native_mpi.hpp"
#include "comm/run/steps.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

struct Proposal {
  Problem problem;
  Meeting meeting;

  void serialize(auto& archive) { archive(problem, meeting); }
};

Bytes swap_bytes(const Bridge& bridge, const Bytes& ours) {
  const std::uint64_t our_size = ours.size();
  std::uint64_t their_size = 0;
  bridge.swap(buffer_over(our_size), buffer_over(their_size));
  Bytes theirs(their_size);
  bridge.swap({ours.data(), ours.size()}, {theirs.data(), theirs.size()});
  return theirs;
}

/// A revocation may fail the swap for one leader only, and the other's side would then wait for ever. A leader that has
/// got through knows that the other is in the call, so it can wait to hear how that one has fared.
void settle_swap(const Bridge& bridge, const Communicator& spanning, bool has_succeeded) {
  Context& context = spanning.context();
  const int other = spanning.membership().remote_first + bridge.other_leader, tag = irrevocable_tag(bridge.tag);
  std::uint8_t ours = has_succeeded, theirs = 0;
  Operation out, in;
  out.buffer = buffer_over(ours);
  in.buffer = buffer_over(theirs);
  {
    const Locked locked(spanning.engine().progress_lock());
    context.send(out, TrafficClass::bridge, other, tag, PacketKind::message);
    if (has_succeeded) context.receive(in, {TrafficClass::bridge, other, tag});
  }
  wait_until(spanning.engine(), [&] { return out.is_done() && in.is_done(); });
  if (in.outcome.error) throw Error(*in.outcome.error);
  if (theirs == 0) throw Context::revoked_error();
}

Proposal swap_proposals(const Bridge& bridge, const Proposal& own) {
  Bytes theirs;
  const Problem problem = problem_of([&] { theirs = swap_bytes(bridge, rte::encode(own)); });
  const CommunicatorPtr* spanning = std::get_if<CommunicatorPtr>(&bridge.communicator);
  if (problem && problem->failure() != Failure::revoked) throw Error(*problem);
  if (spanning != nullptr) settle_swap(bridge, **spanning, !problem);
  return rte::decode<Proposal>(theirs);
}

Task<Meeting> meet_other_leader(ProgressEngine& engine, const Bridge& bridge, MemberList own) {
  const ContextId context = engine.new_context_id();
  Proposal theirs = swap_proposals(bridge, {{}, {context, std::move(own)}});
  if (theirs.problem) fail(theirs.problem->failure(), "in the other group: {}", theirs.problem->what());
  theirs.meeting.context = std::min(context, theirs.meeting.context);
  co_return theirs.meeting;
}

}  // namespace

void Bridge::swap(const Buffer& ours, const Buffer& theirs) const {
  if (const MPI_Comm* native = std::get_if<MPI_Comm>(&communicator)) {
    return NATIVE_CALL(MPI_Sendrecv, ours.data(), ours.size(), MPI_BYTE, other_leader, tag, theirs.data(),
                       theirs.size(), MPI_BYTE, other_leader, tag, *native, MPI_STATUS_IGNORE);
  }
  const Communicator& spanning = *std::get<CommunicatorPtr>(communicator);
  Schedule schedule;
  schedule.add(Transfer::Direction::receive, false, other_leader, theirs);
  schedule.add(Transfer::Direction::send, false, other_leader, ours);
  perform(std::move(schedule), {&spanning.context(), TrafficClass::bridge, tag, 0, spanning.membership().remote_first});
}

CommunicatorPtr join_over_bridge(ProgressEngine* engine, Task<Side> gathering, int leader,
                                 const std::optional<Bridge>& bridge) {
  Side side;
  try {
    side = gathering.finish(engine, Expecting::data);
  } catch (const Error& error) {
    if (bridge) swap_proposals(*bridge, {error});
    throw;
  }
  // This task never waits, so it is over before another thread could poll it.
  const auto meet = [&](MemberList own) { return meet_other_leader(*engine, *bridge, std::move(own)); };
  CommunicatorPtr inter = join_sides(side, leader, meet).finish(engine, Expecting::data).inter;
  // A rank that a death has left without the communicator never votes, and so fails the call on all.
  succeed_together(*inter, [] {});
  return inter;
}

}  // namespace libdpm::comm
