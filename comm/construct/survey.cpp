#include "comm/construct/survey.hpp"

#include <thread>

#include "comm/coll/selection.hpp"
#include "comm/coll/tree.hpp"
#include "comm/construct/derive.hpp"
#include "comm/run/steps.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/net/address.hpp"

namespace libdpm::comm {
namespace {

ForcedAlgorithms own_forced_algorithms() { return ForcedAlgorithms(rte::settings::collectives.text()); }
std::uint64_t own_host() { return static_cast<std::uint64_t>(rte::this_host()); }

bool lacks_processors(int ranks) {
  static const int processors = static_cast<int>(std::thread::hardware_concurrency());
  return ranks > processors;
}

void trace(const Tuning& tuning, int rank, int size) {
  if (rank != 0 || !rte::is_tracing()) return;
  std::string forced;
  for (int number = 0; number < family_count; ++number) {
    const auto family = static_cast<Family>(number);
    if (tuning.forced[family] != Algorithm::automatic)
      forced += fmt::format(", {}={}", name_of(family), name_of(tuning.forced[family]));
  }
  rte::trace("collectives have ranks={}, hosts={}{}", size, tuning.hosts ? tuning.hosts->hosts() : 1, forced);
}

ForcedAlgorithms agreed_algorithms(const Census& census) {
  const ForcedAlgorithms own = own_forced_algorithms();
  for (int number = 0; number < family_count; ++number) {
    const auto family = static_cast<Family>(number);
    if ((census.forced_algorithms.differences() & ForcedAlgorithms::mask_of(family)) == 0) continue;
    fail(Failure::other, "DPM_COLLECTIVES must be the same on all ranks, but they disagree on {} (this one has {})",
         name_of(family), name_of(own[family]));
  }
  return own;
}

void transfer(const Scope& scope, Transfer::Direction direction, int member, const Buffer& data) {
  Schedule schedule;
  schedule.add(direction, false, member, data);
  perform(std::move(schedule), scope);
}

/// Maps grow on their way up a tree. A subtree is a range of members, so no rank ever holds an entry for each.
HostMap map_hosts(Shape shape, const Scope& scope) {
  const Tree tree(shape.rank, shape.size, 0);
  HostMap::Builder builder;
  builder.add(own_host(), shape.rank, 1);
  std::uint64_t size = 0;
  for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
    transfer(scope, Transfer::Direction::receive, child->first, buffer_over(size));
    Bytes theirs(size);
    transfer(scope, Transfer::Direction::receive, child->first, {theirs.data(), theirs.size()});
    builder.add(rte::decode<HostMap>(theirs));
  }
  Bytes ours = rte::encode(builder.finish());
  if (!tree.is_root()) {
    size = ours.size();
    transfer(scope, Transfer::Direction::send, tree.parent, buffer_over(size));
    transfer(scope, Transfer::Direction::send, tree.parent, {ours.data(), ours.size()});
  }
  return rte::decode<HostMap>(broadcast(shape, scope, 0, std::move(ours)).finish(scope.engine(), Expecting::data));
}

}  // namespace

Census own_census(int members) {
  return {Census::Word::of(own_host()), Census::Word::of(own_forced_algorithms().bits()), lacks_processors(members)};
}

TuningPtr survey_members(Communicator& communicator, const Census& census) {
  auto tuning = std::make_shared<Tuning>();
  tuning->forced = agreed_algorithms(census);
  const Shape shape = communicator.whole_shape();
  if (census.host.differences() == 0) {
    tuning->is_oversubscribed = census.lacks_processors != 0;
  } else if (shape.size == 2) {
    HostMap::Builder apart;
    for (const int member : {0, 1}) apart.add(member, member, 1);
    tuning->hosts = apart.finish();
  } else {
    const Scope scope = communicator.next_whole_scope();
    succeed_together(communicator, [&] {
      const Problem problem = problem_of([&] { tuning->hosts = map_hosts(shape, scope); });
      if (!problem) return;
      communicator.fail_collective(scope, *problem);
      throw Error(*problem);
    });
  }
  trace(*tuning, shape.rank, shape.size);
  return tuning;
}

TuningPtr tuning_for(const Group& part, const Group& whole, const TuningPtr& tuning) {
  if (!tuning || !tuning->hosts || part == whole) return tuning;
  auto own = std::make_shared<Tuning>(Tuning{tuning->hosts->for_subgroup(whole, part), false, tuning->forced});
  if (own->hosts->hosts() == 1) own->hosts.reset();
  return own;
}

CommunicatorPtr make_subset(const Communicator& original, ContextId context, const Group& members) {
  auto made = std::make_shared<Communicator>(original.engine(), context, members);
  made->tuning = tuning_for(members, original.local_group(), original.tuning);
  return made;
}

}  // namespace libdpm::comm
