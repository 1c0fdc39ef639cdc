#include "comm/construct/side.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "comm/construct/recovery.hpp"
#include "comm/construct/through_leaders.hpp"
#include "comm/construct/vote.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/run/background.hpp"
#include "comm/run/steps.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

struct Verdict {
  Problem problem;
  Meeting meeting;
  std::vector<int> request;

  void serialize(auto& archive) { archive(problem, meeting, request); }
};

/// A barrier on each new intercommunicator, which a rank enters once it watches every job in it. Only MPI_Finalize
/// waits for them.
class ConnectBarrier {
 public:
  explicit ConnectBarrier(ProgressEngine&) {}

  void start(Communicator& inter) {
    const std::lock_guard lock(mutex_);
    forget_complete();
    barriers_.emplace_back(or_through_leaders(inter.shape(), {})).start(inter.next_scope());
  }

  bool are_complete() {
    const std::lock_guard lock(mutex_);
    forget_complete();
    return barriers_.empty();
  }

 private:
  void forget_complete() {
    barriers_.remove_if([](Collective& collective) { return collective.is_complete(); });
  }

  std::mutex mutex_;
  std::list<Collective> barriers_;
};

ConnectBarrier& connect_barrier(ProgressEngine& engine) {
  const Locked locked(engine.progress_lock());
  return engine.service<ConnectBarrier>();
}

/// Gives this rank its own guide to a ring of the other side's, in place of the one that the root was told.
Task<Done> find_own_guide(Side side, MemberList::Guided& guided) {
  ProgressEngine& engine = side.communicator->engine();
  const int rank = side.communicator->rank();
  Bytes slot(card_slot_size);
  if (rank > 0) {
    Schedule schedule;
    schedule.add(Transfer::Direction::receive, false, introducer_of(rank), {slot.data(), slot.size()});
    co_await run(std::move(schedule), side.scope);
    guided.guide = rte::decode<BusinessCard>(slot);
  }
  const KnownGroup ring = learn(engine, {guided.ring, {}, {guided}});
  if (rank < ring.size()) {
    const ProcessName counterpart = ring.at(rank);
    co_await until([&] {
      const Locked locked(engine.progress_lock());
      const std::shared_ptr<Job> job = engine.network().known_job(counterpart.job);
      if (!job || !job->is_running()) return true;
      job->peer(counterpart.rank).watch();
      if (!job->cards.contains(counterpart.rank)) return false;
      guided.guide = job->cards.at(counterpart.rank);
      std::ranges::find(job->rings, Group(ring), &Ring::members)->guide = counterpart.rank;
      return true;
    });
  }
  slot = rte::encode(guided.guide);
  Schedule schedule;
  for (const int next : introduced_by(rank, side.communicator->size())) {
    schedule.add(Transfer::Direction::send, false, next, {slot.data(), slot.size()});
  }
  co_await run(std::move(schedule), side.scope);
  co_return Done();
}

Task<Joined> join(Side side, int root, std::function<Task<Meeting>(MemberList own)> meet, std::vector<int>* request) {
  const Communicator& local = *side.communicator;
  ProgressEngine& engine = local.engine();
  Verdict verdict;
  if (local.rank() == root) {
    if (request != nullptr) verdict.request = *request;
    try {
      MemberList own = co_await member_list_of(engine, local.local_group());
      verdict.meeting = co_await meet(std::move(own));
    } catch (const Error& error) {
      verdict.problem = error;
    } catch (const std::bad_alloc&) {
      verdict.problem = out_of_memory();
    }
  }
  // The other side counts on every member that lives, so no death may leave one without the intercommunicator.
  const bool outlasts_failures = local.context().has_resilient_members();
  if (outlasts_failures) {
    const Bytes shared = co_await broadcast_to_survivors(side.communicator, root, rte::encode(verdict));
    verdict = rte::decode<Verdict>(shared);
  } else if (local.size() > 1) {
    const Bytes shared = co_await broadcast(local.shape(), side.scope, root, rte::encode(verdict));
    verdict = rte::decode<Verdict>(shared);
  }
  if (request != nullptr) *request = std::move(verdict.request);
  if (verdict.problem) throw Error(*verdict.problem);

  Joined joined{.notes = std::move(verdict.meeting.notes), .context = verdict.meeting.context};
  if (verdict.meeting.others.runs.empty()) co_return joined;
  if (!outlasts_failures) {
    for (MemberList::Guided& guided : verdict.meeting.others.rings) co_await find_own_guide(side, guided);
  }
  joined.inter = std::make_shared<Communicator>(engine, verdict.meeting.context, local.local_group(),
                                                learn(engine, verdict.meeting.others));
  co_await until([&] {
    const Locked locked(engine.progress_lock());
    return joined.inter->context().is_watching();
  });
  connect_barrier(engine).start(*joined.inter);
  rte::trace("joined a group of {} led by {}", joined.inter->remote_group().size(),
             to_string(joined.inter->remote_group().at(0)));
  co_return joined;
}

}  // namespace

Task<Side> gather_side(CommunicatorPtr communicator, Problem problem) {
  // A communicator of its own keeps the call going if the program frees or uses the original meanwhile.
  CommunicatorPtr own = co_await duplicate(std::move(communicator), std::move(problem));
  const Side side{own, own->next_scope()};
  co_return side;
}

Side side_of_one(ProgressEngine& engine) {
  const auto [job, rank] = engine.self();
  const KnownGroup self = learn(engine, {{Run{job, rank, 1}}, {engine.network().own_card()}});
  const auto own = std::make_shared<Communicator>(engine, engine.new_context_id(), self);
  return {own, own->next_scope()};
}

// The other side's MPI_Finalize waits until this one has its communicator, which must not depend on when the program
// next looks at a request.
Task<Joined> join_sides(Side side, int root, std::function<Task<Meeting>(MemberList own)> meet,
                        std::vector<int>* request) {
  ProgressEngine& engine = side.communicator->engine();
  answer_questions_on_votes(engine);
  return in_background(engine, join(std::move(side), root, std::move(meet), request));
}

bool are_all_sides_watching(ProgressEngine& engine) {
  return connect_barrier(engine).are_complete() && are_all_votes_over(engine);
}

}  // namespace libdpm::comm
