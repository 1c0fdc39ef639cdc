#include "api/objects/groups.hpp"

#include <vector>

#include "api/entry/route.hpp"
#include "comm/native/world.hpp"
#include "group/algebra.hpp"

namespace libdpm::api {

namespace {

void group_size(SpanningGroup& group, int* result) { require(result, "size") = group.members().size(); }

void group_rank(SpanningGroup& group, int* result) {
  require(result, "rank") = group.members().rank_of(comm::world().self).value_or(MPI_UNDEFINED);
}

template <class Item>
std::span<const Item> array_of(const Item* items, int count) {
  if (count < 0) fail(Failure::argument, "the number of ranks is {}", count);
  return {count == 0 ? items : &require(items, "ranks"), static_cast<std::size_t>(count)};
}

enum class Keep { chosen, others };

template <Keep Which>
void publish_part(const Group& whole, Group chosen, MPI_Group* result) {
  require(result, "newgroup") =
      SpanningGroup::publish(Which == Keep::chosen ? std::move(chosen) : subtract(whole, chosen));
}

template <Keep Which>
void by_ranks(SpanningGroup& group, int count, const int* ranks, MPI_Group* result) {
  publish_part<Which>(group.members(), select(group.members(), array_of(ranks, count)), result);
}

template <Keep Which>
void by_ranges(SpanningGroup& group, int count, int (*triples)[3], MPI_Group* result) {
  std::vector<RankRange> ranges;
  for (const auto& [first, last, stride] : array_of<int[3]>(triples, count)) ranges.push_back({first, last, stride});
  publish_part<Which>(group.members(), select(group.members(), ranges), result);
}

bool either_spans(MPI_Group first, MPI_Group second) {
  return SpanningGroup::find(first) != nullptr || SpanningGroup::find(second) != nullptr;
}

int combine(const char* call, auto* native, Group (*operation)(const Group&, const Group&), MPI_Group first,
            MPI_Group second, MPI_Group* result) {
  if (!either_spans(first, second)) return native(first, second, result);
  return guard(call, CommErrors(), [&] {
    require(result, "newgroup") = SpanningGroup::publish(operation(group_of(first), group_of(second)));
  });
}

}  // namespace

DPM_ROUTE(MPI_Group_size, 2, group_size)
DPM_ROUTE(MPI_Group_rank, 2, group_rank)
DPM_ROUTE(MPI_Group_incl, 4, by_ranks<Keep::chosen>)
DPM_ROUTE(MPI_Group_excl, 4, by_ranks<Keep::others>)
DPM_ROUTE(MPI_Group_range_incl, 4, by_ranges<Keep::chosen>)
DPM_ROUTE(MPI_Group_range_excl, 4, by_ranges<Keep::others>)

DPM_ENTRY_AS_DECLARED(MPI_Group_union, 3) {
  return combine("MPI_Group_union", NATIVE(MPI_Group_union), unite, DPM_ARGUMENTS(3));
}

DPM_ENTRY_AS_DECLARED(MPI_Group_intersection, 3) {
  return combine("MPI_Group_intersection", NATIVE(MPI_Group_intersection), intersect, DPM_ARGUMENTS(3));
}

DPM_ENTRY_AS_DECLARED(MPI_Group_difference, 3) {
  return combine("MPI_Group_difference", NATIVE(MPI_Group_difference), subtract, DPM_ARGUMENTS(3));
}

DPM_ENTRY(MPI_Group_compare, (MPI_Group first, MPI_Group second, int* result)) {
  if (!either_spans(first, second)) return NATIVE(MPI_Group_compare)(first, second, result);
  return guard("MPI_Group_compare", CommErrors(),
               [&] { require(result, "result") = compare_groups(group_of(first), group_of(second)); });
}

DPM_ENTRY(MPI_Group_translate_ranks, (MPI_Group first, int count, const int ranks[], MPI_Group second, int result[])) {
  if (!either_spans(first, second)) return NATIVE(MPI_Group_translate_ranks)(first, count, ranks, second, result);
  return guard("MPI_Group_translate_ranks", CommErrors(), [&] {
    const Group from = group_of(first);
    const Group to = group_of(second);
    std::vector<int> translated;
    for (const int rank : array_of(ranks, count)) {
      if (rank != MPI_PROC_NULL && (rank < 0 || rank >= from.size())) {
        fail(Failure::rank, "rank {} is not in a group of {}", rank, from.size());
      }
      translated.push_back(rank == MPI_PROC_NULL ? rank : to.rank_of(from.at(rank)).value_or(MPI_UNDEFINED));
    }
    if (count > 0) std::ranges::copy(translated, &require(result, "ranks2"));
  });
}

DPM_ENTRY(MPI_Group_free, (MPI_Group * group)) {
  if (group == nullptr || SpanningGroup::find(*group) == nullptr) return NATIVE(MPI_Group_free)(group);
  return guard("MPI_Group_free", CommErrors(), [&] { SpanningGroup::free(*group); });
}

}  // namespace libdpm::api
