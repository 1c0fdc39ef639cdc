#include "comm/construct/derive.hpp"

#include <algorithm>

#include "comm/construct/through_leaders.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/run/steps.hpp"
#include "group/algebra.hpp"

namespace libdpm::comm {
namespace {

/// What the members of a new communicator settle in one reduction. Each field is zero on all ranks but those that
/// have something to say.
struct Terms {
  ContextId context;
  std::uint8_t has_problem = 0;
  /// The `high` of a merge: of the group that comes first among the members, and of the other.
  std::uint8_t high[2] = {};
};

/// Whom terms are settled among, and the way that they travel.
struct Parties {
  /// All of them, as one group.
  Shape shape;
  Scope scope;
  /// For a large intercommunicator: as two.
  std::optional<std::pair<Shape, Scope>> inter;
};

Parties parties_to(Communicator& original) {
  Parties parties{original.whole_shape(), original.next_whole_scope()};
  if (original.is_inter() && parties.shape.size > largest_open_side) {
    parties.inter.emplace(original.shape(), original.next_scope());
  }
  return parties;
}

Task<Terms> settle(Parties parties, Terms terms, Problem problem) {
  if (parties.shape.rank == 0) terms.context = engine().new_context_id();
  terms.has_problem = problem.has_value();
  if (parties.inter) {
    co_await run(or_through_leaders(parties.inter->first, buffer_over(terms)), parties.inter->second);
  } else {
    co_await run(or_together(parties.shape, buffer_over(terms)), parties.scope);
  }
  if (terms.has_problem) co_await agree(parties.shape, parties.scope, problem);
  co_return terms;
}

Terms settle_now(Communicator& original, const Terms& terms, const Problem& problem) {
  return settle(parties_to(original), terms, problem).finish(Expecting::data);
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
  auto copy = std::make_shared<Communicator>(terms.context, original->local_group(),
                                             original->is_inter() ? original->remote_group() : Group());
  copy->topology = original->topology;
  co_return copy;
}

CommunicatorPtr merge(Communicator& inter, bool high, const Problem& problem) {
  const int side = inter.local_first() == 0 ? 0 : 1;
  Terms terms;
  terms.high[side] = high;
  terms = settle_now(inter, terms, problem);
  const int low_side = terms.high[0] && !terms.high[1] ? 1 : 0;
  const Group& local = inter.local_group();
  const Group& remote = inter.remote_group();
  return std::make_shared<Communicator>(terms.context,
                                        side == low_side ? concatenate(local, remote) : concatenate(remote, local));
}

// The new communicators have no member in common, so they can share a context id.
CommunicatorPtr split(Communicator& original, std::optional<std::int64_t> colour, int key, const Problem& problem) {
  const Terms terms = settle_now(original, {}, problem);
  const Choice own{colour.value_or(0), key, colour.has_value()};
  const std::vector<Choice> all = gather_from_all(original.whole_shape(), original.next_whole_scope(), own);
  if (!colour) return nullptr;
  const std::span<const Choice> choices(all);
  Group local = with_colour(original.local_group(), choices.subspan(original.local_first()), *colour);
  if (!original.is_inter()) return std::make_shared<Communicator>(terms.context, std::move(local));
  Group remote = with_colour(original.remote_group(), choices.subspan(original.membership().remote_first), *colour);
  if (remote.empty()) return nullptr;
  return std::make_shared<Communicator>(terms.context, std::move(local), std::move(remote));
}

CommunicatorPtr create(Communicator& original, const Group& group, Problem problem) {
  if (!problem) problem = check_subset(group, original);
  const std::optional<int> rank = group.rank_of(engine().self());
  if (original.is_inter()) return split(original, rank ? std::optional(0) : std::nullopt, rank.value_or(0), problem);
  const Terms terms = settle_now(original, {}, problem);
  return rank ? std::make_shared<Communicator>(terms.context, group) : nullptr;
}

CommunicatorPtr create_group(Communicator& original, const Group& group, int tag, const Problem& problem) {
  if (const Problem misfit = check_subset(group, original)) throw Error(*misfit);
  const std::optional<int> rank = group.rank_of(engine().self());
  if (!rank) return nullptr;
  std::vector<int> ranks(group.size());
  for (int index = 0; index < group.size(); ++index) ranks[index] = *original.local_group().rank_of(group.at(index));
  const Scope scope{.context = &original.context(), .lane = Lane::subgroup, .tag = tag, .subgroup = ranks};
  const Terms terms = settle({{*rank, group.size(), 0}, scope}, {}, problem).finish(Expecting::data);
  return std::make_shared<Communicator>(terms.context, group);
}

}  // namespace libdpm::comm
