// Constructors of communicators, and the calls on groups.

#include "differential/trial.hpp"

namespace {

/// MPICH's barrier can hang on a part of an intercommunicator.
bool stays_whole([[maybe_unused]] const Trial& trial) {
#ifdef MPICH
  return trial.inter;
#else
  return false;
#endif
}

/// Some of a group, in a random order. There is a roll for every member of the communicator.
MPI_Group roll_subgroup(Trial& trial, MPI_Group group, int size) {
  std::vector<int> ranks = trial.dice.permutation(trial.members);
  std::erase_if(ranks, [&](int rank) { return rank >= size; });
  if (trial.dice.one_in(2) && size > 1 && !stays_whole(trial)) ranks.pop_back();
  // Open MPI's MPI_Comm_create does not tell the other side of an intercommunicator about a new order.
  if (trial.inter) std::ranges::sort(ranks);
  MPI_Group part = MPI_GROUP_NULL;
  CALL(MPI_Group_incl(group, ranks.size(), ranks.data(), &part));
  return part;
}

void free_group(MPI_Group group) {
  if (group != MPI_GROUP_EMPTY) MPI_Group_free(&group);
}

}  // namespace

STEP(duplicate, 2) {
  int key = MPI_KEYVAL_INVALID, value = 0, found = 0;
  MPI_Comm_create_keyval(trial.dice.one_in(2) ? MPI_COMM_DUP_FN : MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key,
                         nullptr);
  CALL(MPI_Comm_set_attr(trial.comm, key, &value));
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  const int way = trial.dice.below(3);
  trial.outcome("duplication", way == 0 || trial.on_native_mpi ? MPI_Comm_dup(trial.comm, &made)
                               : way == 1 ? MPI_Comm_dup_with_info(trial.comm, MPI_INFO_NULL, &made)
                                          : MPI_Comm_idup(trial.comm, &made, &request));
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  void* copied = nullptr;
  CALL(MPI_Comm_get_attr(made, key, &copied, &found));
  trial.note("the attribute was copied", found != 0 && copied == &value ? 1 : 0);
  CALL(MPI_Comm_delete_attr(trial.comm, key));
  MPI_Comm_free_keyval(&key);
  trial.continue_on(made);
}

STEP(split, 2) {
  const int roll = trial.dice.numbers(trial.members, stays_whole(trial) ? 9 : 0, 9)[trial.id];
  const int color = roll == 0 ? MPI_UNDEFINED : roll / 8, key = trial.dice.numbers(trial.members, -1, 1)[trial.id];
  MPI_Comm made = MPI_COMM_NULL;
  if (trial.dice.one_in(4) && !trial.inter) {
    CALL(MPI_Comm_split_type(trial.comm, MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL, &made));
  } else {
    CALL(MPI_Comm_split(trial.comm, color, key, &made));
  }
  trial.continue_on(made);
}

STEP(create, 2) {
  MPI_Group all;
  MPI_Comm_group(trial.comm, &all);
  MPI_Group part = roll_subgroup(trial, all, trial.size);
  int own = MPI_UNDEFINED;
  MPI_Group_rank(part, &own);
  MPI_Comm made = MPI_COMM_NULL;
  if (trial.dice.one_in(2) || trial.inter) {
    CALL(MPI_Comm_create(trial.comm, part, &made));
  } else if (own != MPI_UNDEFINED) {
    CALL(MPI_Comm_create_group(trial.comm, part, 31'000, &made));
  }
  free_group(part);
  free_group(all);
  trial.continue_on(made);
}

STEP(merge_or_divide, 2) {
  MPI_Comm made = MPI_COMM_NULL, half = MPI_COMM_NULL;
  if (trial.inter) {
    CALL(MPI_Intercomm_merge(trial.comm, (trial.first_peer == 0) == trial.dice.one_in(2), &made));
    return trial.continue_on(made);
  }
  if (trial.size == 1) return;
  const int border = trial.dice.between(1, trial.size - 1);
  const bool low = trial.rank < border;
  CALL(MPI_Comm_split(trial.comm, low, 0, &half));
  CALL(MPI_Intercomm_create(half, low ? border - 1 : 0, trial.comm, low ? border : border - 1, 31'001, &made));
  CALL(MPI_Comm_free(&half));
  trial.continue_on(made);
}

STEP(groups, 2) {
  MPI_Group all, world, made[6];
  MPI_Comm_group(trial.comm, &all);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group first = roll_subgroup(trial, all, trial.size);
  MPI_Group second = roll_subgroup(trial, trial.dice.one_in(2) ? world : all, trial.size);
  if (trial.dice.one_in(2)) std::swap(first, second);
  int range[1][3] = {{trial.size - 1, 0, -trial.dice.between(1, 3)}};
  CALL(MPI_Group_union(first, second, &made[0]));
  CALL(MPI_Group_intersection(first, second, &made[1]));
  CALL(MPI_Group_difference(first, second, &made[2]));
  CALL(MPI_Group_excl(all, 1, &range[0][0], &made[3]));
  CALL(MPI_Group_range_incl(all, 1, range, &made[4]));
  CALL(MPI_Group_range_excl(all, 1, range, &made[5]));
  for (MPI_Group group : made) {
    int relation = 0, translated = 0;
    const int leader = 0;
    trial.note_group("group", group);
    CALL(MPI_Group_compare(group, first, &relation));
    CALL(MPI_Group_translate_ranks(all, 1, &leader, group, &translated));
    trial.note("relation and translation", std::vector{relation, translated});
    free_group(group);
  }
  for (MPI_Group group : {first, second, all, world}) free_group(group);
}
