#include "comm/construct/derive.hpp"

#include <boost/crc.hpp>

#include <algorithm>

#include "comm/construct/survey.hpp"
#include "comm/construct/vote.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

/// Whom terms are settled among, and the way that they travel.
struct Parties {
  /// It is not used after the first wait.
  const Group& voters;
  Scope scope;
  /// To share a problem on, which may begin while the vote still uses its own scope.
  Shape shape;
  Scope next_scope;
};

Parties parties_to(Communicator& original) {
  return {original.membership().everyone, original.next_whole_scope(), original.whole_shape(),
          original.next_whole_scope()};
}

Task<Terms> settle(Parties parties, Terms terms, Problem problem) {
  if (parties.shape.rank == 0) terms.context = parties.scope.engine().new_context_id();
  terms.has_problem = problem.has_value();
  terms = co_await vote(parties.voters, parties.scope, terms);
  if (terms.has_problem) co_await agree(parties.shape, parties.next_scope, problem);
  co_return terms;
}

Terms settle_now(Communicator& original, const Terms& terms, const Problem& problem) {
  return settle(parties_to(original), terms, problem).finish(original.engine(), Expecting::data);
}

Terms settle_with_census(Communicator& original, Terms terms, const Problem& problem) {
  const Problem bad_setting = problem_of([&] { terms.census = own_census(original.whole_shape().size); });
  return settle_now(original, terms, problem ? problem : bad_setting);
}

/// The first of two tags for one call of MPI_Comm_create_group. The program's own tag would not do: a call that a
/// failure cuts short leaves messages behind, and the survivors may well use the same tag for a smaller group.
int tag_for(Communicator& original, const Group& group, int tag) {
  boost::crc_optimal<64, 0x42f0e1eba9ea3693> checksum;
  checksum.process_bytes(group.runs().data(), group.runs().size() * sizeof(Run));
  checksum.process_bytes(&tag, sizeof tag);
  const Locked locked(original.engine().progress_lock());
  const std::uint64_t call = original.group_calls[checksum.checksum()]++;
  return static_cast<int>((checksum.checksum() + call) % (1U << 30) * 2);
}

struct Choice {
  std::int64_t colour = 0;
  std::int32_t key = 0;
  std::int32_t is_in = 0;
};

/// The members of `group` that chose the colour, in the order of their keys.
Group with_colour(const Group& group, std::span<const Choice> choices, std::int64_t colour) {
  std::vector<int> ranks;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (choices[rank].is_in && choices[rank].colour == colour) ranks.push_back(rank);
  }
  std::ranges::stable_sort(ranks, {}, [&](int rank) { return choices[rank].key; });
  return select(group, ranks);
}

Problem check_subset(const Group& group, const Communicator& original) {
  if (is_subset(group, original.local_group())) return {};
  return Error(Failure::group, "the group has members that are not in the communicator");
}

}  // namespace

Task<CommunicatorPtr> duplicate(CommunicatorPtr original, Problem problem) {
  const Terms terms = co_await settle(parties_to(*original), Terms(), problem);
  if (original->leads_to_nobody())
    co_return std::make_shared<Communicator>(original->engine(), terms.context, original->local_group(),
                                             Communicator::ToNobody());
  auto copy = std::make_shared<Communicator>(original->engine(), terms.context, original->local_group(),
                                             original->is_inter() ? original->remote_group() : Group());
  copy->topology = original->topology;
  copy->tuning = original->tuning;
  co_return copy;
}

void succeed_together(Communicator& communicator, const std::function<void()>& work) {
  const Problem own = problem_of(work);
  const Problem shared = problem_of([&] { settle_now(communicator, {}, own); });
  if (shared) throw own.value_or(*shared);
}

void survey(Communicator& intra, const Problem& problem) {
  intra.tuning = survey_members(intra, settle_with_census(intra, {}, problem).census);
}

CommunicatorPtr merge(Communicator& inter, bool high, const Problem& problem) {
  const int side = inter.local_first() == 0 ? 0 : 1;
  Terms terms;
  terms.high[side] = high;
  terms = settle_with_census(inter, terms, problem);
  const TuningPtr tuning = survey_members(inter, terms.census);
  const int low_side = terms.high[0] && !terms.high[1] ? 1 : 0;
  const Group& local = inter.local_group();
  const Group& remote = inter.remote_group();
  auto merged = std::make_shared<Communicator>(
      inter.engine(), terms.context, side == low_side ? concatenate(local, remote) : concatenate(remote, local));
  merged->tuning = tuning_for(merged->local_group(), inter.membership().everyone, tuning);
  return merged;
}

// The new communicators have no member in common, so they can share a context id.
CommunicatorPtr split(Communicator& original, std::optional<std::int64_t> colour, int key, const Problem& problem) {
  const Choice own{colour.value_or(0), key, colour.has_value()};
  const Scope scope = original.next_whole_scope();
  std::vector<Choice> all;
  const Problem gathering = problem_of([&] { all = gather_from_all(original.whole_shape(), scope, own); });
  // The vote comes last, since nothing may fail after it.
  const Terms terms = settle_now(original, {}, problem ? problem : gathering);
  if (!colour) return nullptr;
  const std::span<const Choice> choices(all);
  Group local = with_colour(original.local_group(), choices.subspan(original.local_first()), *colour);
  if (!original.is_inter()) return make_subset(original, terms.context, local);
  Group remote = with_colour(original.remote_group(), choices.subspan(original.membership().remote_first), *colour);
  if (remote.empty()) return nullptr;
  return std::make_shared<Communicator>(original.engine(), terms.context, std::move(local), std::move(remote));
}

CommunicatorPtr create(Communicator& original, const Group& group, Problem problem) {
  if (!problem) problem = check_subset(group, original);
  const std::optional<int> rank = group.rank_of(original.engine().self());
  if (original.is_inter()) return split(original, rank ? std::optional(0) : std::nullopt, rank.value_or(0), problem);
  const Terms terms = settle_now(original, {}, problem);
  return rank ? make_subset(original, terms.context, group) : nullptr;
}

CommunicatorPtr create_group(Communicator& original, const Group& group, int tag, const Problem& problem) {
  if (const Problem misfit = check_subset(group, original)) throw Error(*misfit);
  const std::optional<int> rank = group.rank_of(original.engine().self());
  if (!rank) return nullptr;
  std::vector<int> ranks(group.size());
  for (int index = 0; index < group.size(); ++index) ranks[index] = *original.local_group().rank_of(group.at(index));
  const Scope scope{
      .context = &original.context(), .traffic_class = TrafficClass::subgroup, .tag = tag_for(original, group, tag)};
  const Scope next{
      .context = scope.context, .traffic_class = scope.traffic_class, .tag = scope.tag + 1, .subgroup = ranks};
  const Terms terms =
      settle({group, scope, {*rank, group.size(), 0}, next}, {}, problem).finish(original.engine(), Expecting::data);
  return make_subset(original, terms.context, group);
}

}  // namespace libdpm::comm
