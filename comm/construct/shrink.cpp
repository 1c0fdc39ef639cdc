// A job fails as a whole, so only the step between jobs has to withstand failures. Each job's members report to the
// first of them, these leaders hold an Agreement, and each tells its own job the outcome.

#include "comm/construct/shrink.hpp"

#include <algorithm>
#include <list>

#include "comm/construct/agreement.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

/// The lane's other tags are those of MPI_Comm_create_group, and not negative.
constexpr int shrink_tag = any - 1;

// Rounds go on for as long as one leader still hears a job that another has found gone. A launcher ends such a job
// within seconds. If the cause is a broken network instead, the leaders give up together, after half a minute.
constexpr int quick_rounds = 8;
constexpr int most_rounds = 3000;
constexpr Seconds slow_round{0.01};

/// The members of `group` whose job is, or is not, among the sorted `jobs`.
Group filter(const Group& group, std::span<const JobId> jobs, bool is_among) {
  std::vector<Run> runs;
  for (const Run& run : group.runs()) {
    if (std::ranges::binary_search(jobs, run.job) == is_among) runs.push_back(run);
  }
  return Group(runs);
}

/// Nothing if the member is gone.
std::optional<Ballot> receive_ballot(Context& context, int member) {
  Operation receive;
  Bytes bytes;
  bool is_gone = false;
  wait_until([&] {
    const Locked locked(engine().monitor());
    Message* message = nullptr;
    try {
      message = context.probe({Lane::subgroup, member, shrink_tag});
    } catch (const Error&) {
      return is_gone = true;
    }
    if (message == nullptr) return false;
    bytes.resize(message->size());
    receive.buffer = Buffer(bytes.data(), bytes.size());
    context.receive(receive, context.claim(*message));
    return true;
  });
  wait_until([&] { return receive.is_done(); });
  if (is_gone || receive.outcome.error) return {};
  return rte::decode<Ballot>(bytes);
}

void hold_round(Agreement& agreement, Context& context, std::span<const int> leaders) {
  const Bytes own = rte::encode(agreement.ballot());
  std::list<Operation> sends;
  for (const int partner : agreement.partners()) {
    const Locked locked(engine().monitor());
    sends.emplace_back().buffer = Buffer(own.data(), own.size());
    context.send(sends.back(), Lane::subgroup, leaders[partner], shrink_tag, PacketKind::message);
  }
  std::vector<std::optional<Ballot>> heard;
  for (const int partner : agreement.partners()) heard.push_back(receive_ballot(context, leaders[partner]));
  wait_until([&] { return std::ranges::all_of(sends, &Operation::is_done); });
  agreement.finish_round(heard);
}

/// The parties are the jobs, in ascending order.
Ballot agree_between_jobs(Context& context, Problem problem) {
  const Group& everyone = context.membership().everyone;
  Ballot own{.context = engine().new_context_id(), .problem = std::move(problem)};
  std::vector<int> leaders;
  int self = 0;
  for (const auto& [id, job] : context.jobs()) {
    const Locked locked(engine().monitor());
    if (id == engine().self().job) {
      self = leaders.size();
    } else if (!job->is_running()) {
      own.gone.push_back(leaders.size());
    }
    leaders.push_back(everyone.rank_of(members_of_job(everyone, id).at(0)).value());
  }
  Agreement agreement(leaders.size(), self, std::move(own));
  for (int round = 0; !agreement.is_over(); ++round) {
    if (round == most_rounds) {
      return {.problem = Error(Failure::other, "some jobs can reach a job that others take for failed")};
    }
    const Deadline start = deadline_after(round < quick_rounds ? Seconds(0) : slow_round);
    wait_until([&] { return Clock::now() >= start; }, Expecting::processes);
    hold_round(agreement, context, leaders);
  }
  return agreement.ballot();
}

/// Collective over the members in this job.
Ballot find_outcome(Context& context, const Problem& problem) {
  const Group& everyone = context.membership().everyone;
  const Group job = members_of_job(everyone, engine().self().job);
  std::vector<int> members(job.size());
  for (int rank = 0; rank < job.size(); ++rank) members[rank] = everyone.rank_of(job.at(rank)).value();
  const Shape shape{job.rank_of(engine().self()).value(), job.size(), 0};
  const Scope scope{.context = &context, .lane = Lane::subgroup, .tag = shrink_tag, .subgroup = members};

  Problem in_job;
  try {
    agree(shape, scope, problem).finish(Expecting::processes);
  } catch (const Error& error) {
    // This job is the one that has failed, and the others must go on without it.
    if (error.failure() == Failure::process_aborted) throw;
    in_job = error;
  }
  const Bytes outcome = shape.rank == 0 ? rte::encode(agree_between_jobs(context, in_job)) : Bytes();
  const Bytes shared = broadcast(shape, scope, 0, outcome).finish(Expecting::processes);
  // If a member of this job has died, the others have hung up on it, and it must not go on as the sole survivor.
  perform(barrier(shape), scope);
  return rte::decode<Ballot>(shared);
}

}  // namespace

Group failed_members(const Communicator& communicator) {
  std::vector<JobId> failed;
  for (const auto& [id, job] : communicator.context().jobs()) {
    const Locked locked(engine().monitor());
    if (job->state == Job::State::failed) failed.push_back(id);
  }
  return filter(unite(communicator.local_group(), communicator.remote_group()), failed, true);
}

CommunicatorPtr shrink(Communicator& original, const Problem& problem) {
  const Ballot outcome = find_outcome(original.context(), problem);
  if (outcome.problem) throw Error(*outcome.problem);
  const std::vector<JobId> jobs = original.membership().everyone.jobs();
  std::vector<JobId> gone;
  for (const int party : outcome.gone) gone.push_back(jobs.at(party));
  rte::trace("shrinking leaves out {} of {} jobs", gone.size(), jobs.size());

  Group local = filter(original.local_group(), gone, false);
  if (!original.is_inter()) return std::make_shared<Communicator>(outcome.context, std::move(local));
  Group remote = filter(original.remote_group(), gone, false);
  if (remote.empty()) return nullptr;
  return std::make_shared<Communicator>(outcome.context, std::move(local), std::move(remote));
}

}  // namespace libdpm::comm
