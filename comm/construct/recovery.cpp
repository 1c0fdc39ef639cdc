#include "comm/construct/recovery.hpp"

#include "comm/construct/survey.hpp"
#include "group/algebra.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

Task<Ballot> decide(Context& context, Ballot own) {
  std::shared_ptr<const Decision> decision;
  {
    const Locked locked(context.engine().progress_lock());
    decision = context.agree(std::move(own));
  }
  co_await until([&] { return decision->is_made.load(std::memory_order_acquire); });
  co_return decision->ballot;
}

/// Of a member that a decision says has ended, which this process then knows too.
Error error_of(const Communicator& communicator, int member) {
  const Locked locked(communicator.engine().progress_lock());
  return {Failure::process_aborted, communicator.context().error_of(member).what()};
}

}  // namespace

Group failed_members(const Communicator& communicator) {
  const Locked locked(communicator.engine().progress_lock());
  return communicator.membership().group_of(communicator.context().ended().failures());
}

Group acknowledged_members(const Communicator& communicator) {
  const Locked locked(communicator.engine().progress_lock());
  const EndedMembers& ended = communicator.context().ended();
  const Membership& membership = communicator.membership();
  return intersect(membership.group_of(ended.failures()), membership.group_of(ended.acknowledged().ranges()));
}

int acknowledge_failures(Communicator& communicator, int count) {
  const Locked locked(communicator.engine().progress_lock());
  return communicator.context().acknowledge_failures(count);
}

void revoke(Communicator& communicator) {
  const Locked locked(communicator.engine().progress_lock());
  communicator.context().revoke();
}

Task<AgreedFlag> agree_on_flag(CommunicatorPtr communicator, int flag, Problem problem) {
  const int own_group = communicator->local_first() == 0 ? 0 : 1;
  Ballot own{.problem = std::move(problem)};
  own.flags[own_group] = flag;
  const Ballot decision = co_await decide(communicator->context(), std::move(own));
  AgreedFlag agreed{decision.flags[communicator->is_inter() ? 1 - own_group : own_group], decision.problem};
  const MemberSet unexpected = decision.failed.without(decision.acknowledged);
  if (!agreed.problem && !unexpected.empty()) agreed.problem = error_of(*communicator, unexpected.ranges()[0].first);
  co_return agreed;
}

Task<CommunicatorPtr> shrink(CommunicatorPtr original, Problem problem) {
  Ballot own{.context = original->engine().new_context_id(), .problem = std::move(problem)};
  const Ballot decision = co_await decide(original->context(), std::move(own));
  if (decision.problem) throw Error(*decision.problem);
  const Group gone = original->membership().group_of(decision.ended.ranges());
  rte::trace("shrinking leaves out {} of {} processes", gone.size(), original->membership().everyone.size());

  Group local = subtract(original->local_group(), gone);
  if (!original->is_inter()) co_return make_subset(*original, decision.context, local);
  const Group remote = subtract(original->remote_group(), gone);
  if (remote.empty()) co_return nullptr;
  co_return std::make_shared<Communicator>(original->engine(), decision.context, std::move(local), remote);
}

Task<Bytes> broadcast_to_survivors(CommunicatorPtr communicator, int root, Bytes content) {
  Ballot own;
  if (communicator->rank() == root) own.content = std::move(content);
  Ballot decision = co_await decide(communicator->context(), std::move(own));
  if (decision.problem) throw Error(*decision.problem);
  if (decision.content.empty()) throw error_of(*communicator, root);
  co_return std::move(decision.content);
}

}  // namespace libdpm::comm
