#include "comm/communicator/communicator.hpp"

#include "group/algebra.hpp"

namespace libdpm::comm {

Communicator::Communicator(ProgressEngine& engine, ContextId id, Group local, Group remote, bool is_inter)
    : local_(std::move(local)),
      remote_(std::move(remote)),
      is_inter_(is_inter),
      rank_(local_.rank_of(engine.self()).value()) {
  Membership membership{local_, rank_, 0, remote_group().size()};
  if (is_inter) {
    const bool is_first = remote_.empty() || local_.at(0) < remote_.at(0);
    membership.everyone = is_first ? concatenate(local_, remote_) : concatenate(remote_, local_);
    if (is_first) {
      membership.remote_first = local_.size();
    } else {
      membership.self += remote_.size();
    }
  }
  const Locked locked(engine.progress_lock());
  context_ = engine.open_context(id, std::move(membership));
}

Communicator::~Communicator() {
  const Locked locked(engine().progress_lock());
  context_->disconnect();
  context_.reset();
}

void Communicator::fail_collective(const Scope& scope, const Error& cause) {
  const Error told(cause.failure(),
                   fmt::format("on rank {}{}: {}", rank_, is_inter() ? " of its group" : "", cause.what()));
  const Locked locked(engine().progress_lock());
  context_->fail_collective(scope.tag, told);
}

void Communicator::clear_opposite_quarter() {
  const Locked locked(engine().progress_lock());
  context_->forget_collective_errors(static_cast<int>((collectives_ + tag_count / 2) % tag_count), tags_per_quarter);
}

}  // namespace libdpm::comm
