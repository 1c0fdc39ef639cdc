#include "comm/window/members.hpp"

#include <algorithm>

#include "comm/run/problem.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::comm::rma {

void Members::all_try(const std::function<void()>& work) const {
  agree(shape(), scope(), problem_of(work)).finish(engine(), Expecting::data);
}

void Members::check_members() const {
  const Locked locked(engine().progress_lock());
  if (const std::optional<Error>& failure = context().failure()) throw Error(*failure);
  failures_seen_ = engine().failures();
}

std::optional<Error> Members::loss() const {
  const Locked locked(engine().progress_lock());
  // The failure may be why others have finalized.
  if (context().failure()) return context().failure();
  const MemberSet& ended = context().ended().all();
  return ended.empty() ? std::nullopt : std::optional(context().error_of(ended.ranges()[0].first));
}

void Members::await_loss() const {
  wait_until(
      engine(), [this] { return loss().has_value(); }, Expecting::processes);
  check();
  throw loss().value_or(Error());
}

void Signals::send(const Members& members, std::span<const int> ranks, Tag tag) {
  const Locked locked(members.engine().progress_lock());
  for (const int rank : ranks) members.send(operations_.emplace_back(), rank, tag);
}

void Signals::expect(const Members& members, std::span<const int> ranks, Tag tag) {
  const Locked locked(members.engine().progress_lock());
  for (const int rank : ranks) members.receive(operations_.emplace_back(), rank, tag);
}

bool Signals::is_done() const { return std::ranges::all_of(operations_, &Operation::is_done); }

void Signals::abandon(const Members& members) {
  {
    const Locked locked(members.engine().progress_lock());
    for (Operation& operation : operations_) members.cancel(operation);
  }
  wait_until(members.engine(), [this] { return is_done(); });
}

void Signals::finish(const Members& members) {
  wait_until(members.engine(), [this] { return is_done(); });
  std::unique_ptr<Error> error;
  for (Operation& operation : operations_) {
    if (!error) error = std::move(operation.outcome.error);
  }
  operations_.clear();
  if (error) throw Error(*error);
}

}  // namespace libdpm::comm::rma
