#include "comm/construct/vote.hpp"

#include <algorithm>
#include <map>

#include "comm/coll/tree.hpp"
#include "comm/native/world.hpp"
#include "comm/run/problem.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

/// The termination waits for this long only if some jobs can reach a job that others take for failed.
constexpr Seconds patience{30};

/// Dissemination takes half the rounds of a tree, but log N times the messages and links. Among resilient ranks each
/// recovery renumbers them, so those links would be new ones, and the tree's are the ones that agreements use.
constexpr std::size_t most_resilient_leaders_without_tree = 4;

struct VoteId {
  ContextId context;
  TrafficClass traffic_class = TrafficClass::collective;
  std::int32_t tag = 0;

  auto operator<=>(const VoteId&) const = default;
  void serialize(auto& archive) { archive(context, traffic_class, tag); }
};

using Mail = std::pair<VoteId, Termination::Note>;

/// Among a few voters each is a leader, which takes the fewest rounds. Among many, only the first of each failure
/// domain is, so that no rank needs a link to every other. The leaders begin with the one after this process.
Voter place_among(const Group& voters, ProcessName self) {
  Voter voter;
  if (voters.size() <= largest_open_side) {
    for (int rank = 0; rank < voters.size(); ++rank) voter.leaders.push_back(voters.at(rank));
  } else {
    const Group own = is_resilient(self.job) ? Group(Run{self.job, self.rank, 1}) : members_of_job(voters, self.job);
    const Tree tree(own.rank_of(self).value(), own.size(), 0);
    for (const Tree::Range& child : tree.children) voter.children.push_back(own.at(child.first));
    if (!tree.is_root()) {
      voter.parent = own.at(tree.parent);
      return voter;
    }
    std::set<JobId> seen;
    for (const Run& run : voters.runs()) {
      const int leaders = is_resilient(run.job) ? run.count : seen.insert(run.job).second;
      for (int rank = run.first; rank < run.first + leaders; ++rank) voter.leaders.push_back({run.job, rank});
    }
  }
  std::rotate(voter.leaders.begin(), std::ranges::find(voter.leaders, self), voter.leaders.end());
  voter.leaders.erase(voter.leaders.begin());
  return voter;
}

/// Builds a vote's schedules, whose ranks are the context's members.
class Passes {
 public:
  Passes(const Voter& voter, const Context& context)
      : voter_(voter),
        self_(context.engine().self()),
        everyone_(context.membership().everyone),
        has_tree_of_leaders_(context.has_resilient_members() &&
                             voter.leaders.size() >= most_resilient_leaders_without_tree) {}

  /// Ends as this voter gets the result.
  Schedule reduction(const Buffer& terms, const Buffer& incoming) const {
    Schedule schedule;
    schedule.reduce_with(Reduction::bitwise_or());
    combine(schedule, terms, incoming);
    return schedule;
  }

  /// Passes the result on to the children, which so never have it unless their parent does. Then it is a barrier.
  Schedule confirmation(const Buffer& terms) const {
    Schedule schedule;
    pass_down(schedule, terms);
    combine(schedule, {}, {});
    pass_down(schedule, {});
    return schedule;
  }

 private:
  void add(Schedule& schedule, Transfer::Direction direction, ProcessName other, const Buffer& data) const {
    schedule.add(direction, false, everyone_.rank_of(other).value(), data);
  }

  void combine(Schedule& schedule, const Buffer& data, const Buffer& incoming) const {
    const auto absorb = [&](ProcessName from) {
      add(schedule, Transfer::Direction::receive, from, incoming);
      data.size() > 0 ? schedule.reduce(incoming, data, data) : schedule.await();
    };
    std::for_each(voter_.children.rbegin(), voter_.children.rend(), absorb);
    if (voter_.parent) {
      add(schedule, Transfer::Direction::send, *voter_.parent, data);
      absorb(*voter_.parent);
    }
    if (has_tree_of_leaders_) {
      const std::vector<ProcessName> leaders = leaders_in_order();
      const SurvivorTree tree(std::ranges::find(leaders, self_) - leaders.begin(), leaders.size(), {});
      for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) absorb(leaders[*child]);
      if (tree.parent) {
        add(schedule, Transfer::Direction::send, leaders[*tree.parent], data);
        absorb(leaders[*tree.parent]);
      }
      for (const int child : tree.children) add(schedule, Transfer::Direction::send, leaders[child], data);
      return schedule.await();
    }
    // Dissemination, as in a barrier. To count some terms twice does not change a bitwise or.
    const std::vector<ProcessName>& leaders = voter_.leaders;
    for (std::size_t distance = 1; distance <= leaders.size(); distance *= 2) {
      add(schedule, Transfer::Direction::send, leaders[distance - 1], data);
      absorb(leaders[leaders.size() - distance]);
    }
  }

  /// All of them, in the order of the context's members.
  std::vector<ProcessName> leaders_in_order() const {
    std::vector<ProcessName> leaders = voter_.leaders;
    leaders.push_back(self_);
    std::ranges::sort(leaders, {}, [this](ProcessName leader) { return everyone_.rank_of(leader); });
    return leaders;
  }

  void pass_down(Schedule& schedule, const Buffer& data) const {
    for (const ProcessName child : voter_.children) add(schedule, Transfer::Direction::send, child, data);
    schedule.await();
  }

  const Voter& voter_;
  const ProcessName self_;
  const Group& everyone_;
  const bool has_tree_of_leaders_;
};

class Vote;

/// All the votes of one engine. It needs the lock.
class Votes {
 public:
  explicit Votes(ProgressEngine& engine);

  void post(ProcessName to, const Mail& mail) { engine_.mail(to, Topic::vote, rte::encode(mail)); }

  std::map<VoteId, std::shared_ptr<Vote>> open;
  /// This process has said no before it entered, and so must not vote.
  std::set<VoteId> refused;

 private:
  void take_mail(ProcessName sender, ByteView content);
  bool is_known_to_have_failed(ProcessName domain) const;
  bool is_known_to_be_revoked(ContextId id) const;

  ProgressEngine& engine_;
};

/// One vote, from its start until no other voter needs it. It needs the lock unless it says otherwise.
class Vote final : public std::enable_shared_from_this<Vote>, private DeferredCall {
 public:
  /// Without the lock.
  Vote(const Voter& voter, Group voters, const Scope& scope, const Terms& own)
      : engine_(scope.engine()),
        id_{scope.context->id(), scope.traffic_class, scope.tag},
        scope_(scope),
        voters_(std::move(voters)),
        terms_(own),
        reduction_([&] { return passes(voter).reduction(buffer_over(terms_), buffer_over(incoming_)); }),
        confirmation_([&] { return passes(voter).confirmation(buffer_over(terms_)); }),
        termination_(voter) {}

  void start() {
    has_voted_ = votes().refused.erase(id_) == 0;
    if (scope_.context->is_revoked()) throw Context::revoked_error();
    if (const Problem failure = failure_of_voter()) throw Error(*failure);
    std::unique_ptr<Error> refusal;
    if (!has_voted_) refusal = std::make_unique<Error>(Failure::other, "the call has failed on another rank");
    votes().open.emplace(id_, shared_from_this());
    scope_.context->hold();
    reduction_.start(scope_, *this, std::move(refusal));
  }

  void hear(Termination::Letter letter) {
    termination_.hear(std::move(letter));
    reconsider();
  }

  void reconsider() { engine_.progress_lock().schedule(*this); }

  /// If so at MPI_Finalize, the program has left a request incomplete, and the others may never call.
  bool is_reducing() const { return stage_ == Stage::reducing; }

  /// Ends a termination that has run out of time.
  void check_deadline() {
    if (Clock::now() < deadline_ || stage_ == Stage::over) return;
    give_verdict({});
    close();
  }

  // These do without the lock.

  bool has_verdict() {
    if (is_terminating_.load(std::memory_order_relaxed)) {
      const Locked locked(engine_.progress_lock());
      check_deadline();
    }
    return has_verdict_.load(std::memory_order_acquire);
  }

  Terms verdict() const {
    if (!verdict_) throw Error(failure_);
    return *verdict_;
  }

 private:
  enum class Stage { reducing, confirming, terminating, over };

  Votes& votes() const { return engine_.service<Votes>(); }
  Passes passes(const Voter& voter) const { return {voter, *scope_.context}; }

  Group voters_among(const MemberSet& members) const {
    return intersect(scope_.context->membership().group_of(members.ranges()), voters_);
  }

  Problem failure_of_voter() const {
    const Context& context = *scope_.context;
    if (!context.failure()) return {};
    const Group failed = voters_among(context.ended().failed());
    if (failed.empty()) return {};
    return context.error_of(context.membership().everyone.rank_of(failed.at(0)).value());
  }

  /// In ascending order.
  std::vector<ProcessName> ended_domains() const {
    const Group ended = voters_among(scope_.context->ended().all());
    std::set<ProcessName> domains;
    for (const Run& run : ended.runs()) {
      const int end = is_resilient(run.job) ? run.end() : run.first + 1;
      for (int rank = run.first; rank < end; ++rank) domains.insert(failure_domain_of({run.job, rank}));
    }
    return {domains.begin(), domains.end()};
  }

  void run() override {
    const std::shared_ptr<Vote> alive = shared_from_this();
    if (stage_ == Stage::reducing && has_ended(reduction_)) {
      stage_ = Stage::confirming;
      const Error* error = reduction_.error();
      if (error == nullptr) give_verdict(terms_);
      confirmation_.start(scope_, *this, error == nullptr ? nullptr : std::make_unique<Error>(*error));
    }
    if (stage_ == Stage::confirming && has_ended(confirmation_)) {
      if (confirmation_.error() == nullptr) return close_confirmed();
      rte::trace("a constructor was cut short; settling its verdict with the survivors");
      stage_ = Stage::terminating;
      deadline_ = deadline_after(patience);
      is_terminating_ = true;
      termination_.begin(verdict_, has_voted_);
    }
    if (stage_ == Stage::terminating) terminate();
  }

  /// After a failure, a voter may never call. Each that has will learn of the failure itself, and stop waiting too.
  bool has_ended(Collective& pass) {
    if (pass.is_complete()) return true;
    const Problem failure = failure_of_voter();
    if (failure && std::exchange(abandoned_, &pass) != &pass) pass.abandon(*failure);
    return false;
  }

  void terminate() {
    for (const auto& [to, note] : termination_.advance(ended_domains())) votes().post(to, {id_, note});
    if (termination_.has_verdict()) give_verdict(termination_.verdict());
    if (termination_.is_over()) close();
  }

  /// The first one stands.
  void give_verdict(const std::optional<Terms>& verdict) {
    if (has_verdict_) return;
    verdict_ = verdict;
    if (!verdict) {
      failure_ =
          failure_of_voter().value_or(scope_.context->is_revoked() ? Context::revoked_error() : *reduction_.error());
    }
    has_verdict_.store(true, std::memory_order_release);
    engine_.progress_lock().announce();
  }

  /// All have the terms, but a failure may have cut another's barrier short, and that one waits for an answer.
  void close_confirmed() {
    for (const ProcessName asker : termination_.askers()) votes().post(asker, {id_, {.is_answer = true}});
    close();
  }

  void close() {
    stage_ = Stage::over;
    is_terminating_ = false;
    DeferredCall::unlink();
    scope_.context->release();
    engine_.progress_lock().announce();
    votes().open.erase(id_);
  }

  ProgressEngine& engine_;
  const VoteId id_;
  const Scope scope_;
  const Group voters_;
  Terms terms_;
  Terms incoming_;
  Collective reduction_;
  Collective confirmation_;
  Termination termination_;
  Stage stage_ = Stage::reducing;
  bool has_voted_ = true;
  const Collective* abandoned_ = nullptr;
  Deadline deadline_ = never;
  std::atomic<bool> is_terminating_{false};
  std::atomic<bool> has_verdict_{false};
  std::optional<Terms> verdict_;
  Error failure_;
};

Votes::Votes(ProgressEngine& engine) : engine_(engine) {
  const auto reconsider_all = [this](const auto&) {
    for (const auto& [id, vote] : open) vote->reconsider();
  };
  // Nothing may throw once a listener refers to this.
  engine.listeners.job_ended.reserve(engine.listeners.job_ended.size() + 1);
  engine.listeners.rank_ended.emplace_back(reconsider_all);
  engine.listeners.job_ended.emplace_back(reconsider_all);
  engine.listeners.mail[static_cast<int>(Topic::vote)] = [this](Peer& sender, ByteView content) {
    take_mail(sender.name, content);
  };
}

void Votes::take_mail(ProcessName sender, ByteView content) {
  auto [id, note] = rte::decode<Mail>(content);
  if (const auto vote = open.find(id); vote != open.end()) return vote->second->hear({sender, std::move(note)});
  if (note.is_answer) return;
  // Either the vote is over here, or this process has not entered it. After a failure or revocation it will not anyway.
  const auto has_failed = [this](ProcessName domain) { return is_known_to_have_failed(domain); };
  const bool may_vote = std::ranges::none_of(note.ended, has_failed) && !is_known_to_be_revoked(id.context);
  if (!note.terms && may_vote) refused.insert(id);
  post(sender, {id, {.is_answer = true}});
}

bool Votes::is_known_to_have_failed(ProcessName domain) const {
  const std::shared_ptr<Job> job = engine_.network().known_job(domain.job);
  return job && job->state_of(domain.rank) == Job::State::failed;
}

bool Votes::is_known_to_be_revoked(ContextId id) const {
  const auto known = engine_.contexts().find(id);
  return known != engine_.contexts().end() && known->second->is_revoked();
}

Task<Terms> await_verdict(ProgressEngine& engine, std::shared_ptr<Vote> vote) {
  {
    const Locked locked(engine.progress_lock());
    vote->start();
  }
  co_await until([&] { return vote->has_verdict(); });
  co_return vote->verdict();
}

/// Where a failure leaves one survivor or none, and no third member can revoke, a plain reduction will do.
/// It is done with `voters` before its first wait.
Task<Terms> reduce(const Group& voters, Scope scope, Terms terms) {
  std::array<int, 2> members{};
  const Group& everyone = scope.context->membership().everyone;
  for (int rank = 0; rank < voters.size(); ++rank) members[rank] = everyone.rank_of(voters.at(rank)).value();
  scope.subgroup = std::span(members).first(voters.size());
  const Shape shape{voters.rank_of(scope.engine().self()).value(), voters.size(), 0};
  co_await run(or_together(shape, buffer_over(terms)), scope);
  co_return terms;
}

}  // namespace

Task<Terms> vote(const Group& voters, Scope scope, Terms own) {
  if (voters.size() == 1 || scope.context->membership().everyone.size() == 2) return reduce(voters, scope, own);
  return await_verdict(scope.engine(),
                       std::make_shared<Vote>(place_among(voters, scope.engine().self()), voters, scope, own));
}

void answer_questions_on_votes(ProgressEngine& engine) {
  const Locked locked(engine.progress_lock());
  engine.service<Votes>();
}

bool are_all_votes_over(ProgressEngine& engine) {
  const Locked locked(engine.progress_lock());
  const Votes& votes = engine.service<Votes>();
  for (auto next = votes.open.begin(); next != votes.open.end();) {
    const std::shared_ptr<Vote> vote = (next++)->second;
    vote->check_deadline();
  }
  return std::ranges::all_of(votes.open, [](const auto& entry) { return entry.second->is_reducing(); });
}

}  // namespace libdpm::comm
