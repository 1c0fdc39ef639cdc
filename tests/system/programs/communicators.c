/* Groups, attributes, hints and error handlers of a communicator with members in two jobs. */
#include "merged.h"

static int has_members(MPI_Group group, MPI_Group all, int count, const int* expected) {
  const int ranks[] = {0, 1, 2};
  int size = -1, found[3];
  SUCCEED(MPI_Group_size(group, &size));
  SUCCEED(MPI_Group_translate_ranks(group, size, ranks, all, found));
  SUCCEED(MPI_Group_free(&group));
  return size == count && memcmp(found, expected, count * sizeof(int)) == 0;
}

static int relation_of(MPI_Group first, MPI_Group second) {
  int relation = -1;
  SUCCEED(MPI_Group_compare(first, second, &relation));
  return relation;
}

/* The parent is rank 0, and the children's world is ranks 1 and 2. */
static void groups_mix(void) {
  MPI_Comm all = grow(2), made;
  MPI_Group everyone, world, remote, joined, part;
  int backwards[1][3] = {{2, 0, -1}}, ends[1][3] = {{0, 2, 2}}, rank = -1;
  const int up[] = {0, 1, 2}, down[] = {2, 1, 0}, turned[] = {1, 2, 0}, *own = is_child() ? up + 1 : up;
  const int own_size = size_of(MPI_COMM_WORLD);
  SUCCEED(MPI_Comm_group(all, &everyone));
  SUCCEED(MPI_Comm_group(MPI_COMM_WORLD, &world));
  SUCCEED(MPI_Comm_remote_group(inter, &remote));
  EXPECT(MPI_Group_rank(remote, &rank) == MPI_SUCCESS && rank == MPI_UNDEFINED);
  EXPECT(MPI_Group_rank(everyone, &rank) == MPI_SUCCESS && rank == rank_in(all));

  SUCCEED(MPI_Group_union(world, remote, &joined));
  EXPECT(relation_of(joined, everyone) == (is_child() ? MPI_SIMILAR : MPI_IDENT));
  EXPECT(relation_of(world, everyone) == MPI_UNEQUAL && has_members(joined, everyone, 3, is_child() ? turned : up));
  SUCCEED(MPI_Group_difference(everyone, remote, &part));
  EXPECT(relation_of(part, world) == MPI_IDENT);
  /* A group that came from a spanning one serves the native MPI too. */
  EXPECT(MPI_Comm_create(MPI_COMM_WORLD, part, &made) == MPI_SUCCESS && total(1, made) == own_size);
  EXPECT(MPI_Comm_free(&made) == MPI_SUCCESS && has_members(part, everyone, own_size, own));
  EXPECT(MPI_Group_intersection(everyone, world, &part) == MPI_SUCCESS && has_members(part, everyone, own_size, own));
  EXPECT(MPI_Group_intersection(world, remote, &part) == MPI_SUCCESS);
  EXPECT(relation_of(part, MPI_GROUP_EMPTY) == MPI_IDENT);
  EXPECT(MPI_Group_incl(everyone, 2, turned + 1, &part) == MPI_SUCCESS && has_members(part, everyone, 2, turned + 1));
  EXPECT(MPI_Group_excl(everyone, 1, down, &part) == MPI_SUCCESS && has_members(part, everyone, 2, up));
  EXPECT(MPI_Group_range_excl(everyone, 1, ends, &part) == MPI_SUCCESS && has_members(part, everyone, 1, up + 1));
  SUCCEED(MPI_Group_range_incl(everyone, 1, backwards, &part));
  EXPECT(MPI_Comm_create_group(all, part, 5, &made) == MPI_SUCCESS && rank_in(made) == 2 - rank_in(all));
  EXPECT(MPI_Comm_compare(all, made, &rank) == MPI_SUCCESS && rank == MPI_SIMILAR);
  EXPECT(has_members(part, everyone, 3, down));
  /* And a group of the native MPI's serves a spanning communicator. */
  EXPECT(MPI_Comm_create(all, world, &made) == MPI_SUCCESS && total(1, made) == own_size);
  EXPECT(MPI_Comm_compare(MPI_COMM_WORLD, made, &rank) == MPI_SUCCESS && rank == MPI_CONGRUENT);

  const int twice[] = {1, 1}, beyond = 3;
  EXPECT_ERROR(MPI_Group_incl(everyone, 2, twice, &part), MPI_ERR_RANK, "MPI_Group_incl");
  EXPECT_ERROR(MPI_Group_excl(everyone, 1, &beyond, &part), MPI_ERR_RANK, "MPI_Group_excl");
  EXPECT_ERROR(MPI_Comm_create(MPI_COMM_WORLD, everyone, &made), MPI_ERR_GROUP, "not in the communicator");
}

static int copies, deletions, refuses;

/* Each callback uses the communicator that it is given, as libraries do. */
static int copy_attribute(MPI_Comm comm, int key, void* state, void* in, void* out, int* flag) {
  (void)key, (void)state;
  EXPECT(size_of(comm) == 3);
  *(char**)out = (char*)in + 1;
  *flag = 1;
  ++copies;
  return MPI_SUCCESS;
}

static int delete_attribute(MPI_Comm comm, int key, void* value, void* state) {
  (void)key, (void)value, (void)state;
  if (refuses) return MPI_ERR_OTHER;
  EXPECT(total(1, comm) == 3);
  ++deletions;
  return MPI_SUCCESS;
}

static void attribute_callbacks(void) {
  MPI_Comm all = grow(2), copy, part;
  char values[3], *found = NULL;
  int key, flag = 0;
  MPI_Request request;
  MPI_Comm_create_keyval(copy_attribute, delete_attribute, &key, NULL);
  SUCCEED(MPI_Comm_set_attr(all, key, values));
  EXPECT(MPI_Comm_idup(all, &copy, &request) == MPI_SUCCESS && MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(MPI_Comm_get_attr(copy, key, &found, &flag) == MPI_SUCCESS && flag && found == values + 1);
  SUCCEED(MPI_Comm_split(all, 0, 0, &part));
  EXPECT(MPI_Comm_get_attr(part, key, &found, &flag) == MPI_SUCCESS && !flag && copies == 1);
  EXPECT(MPI_Comm_set_attr(all, key, values + 2) == MPI_SUCCESS && deletions == 1);
  refuses = 1;
  EXPECT(MPI_Comm_free(&copy) != MPI_SUCCESS && total(1, copy) == 3);
  refuses = 0;
  /* MPICH has dropped the attribute all the same. */
  SUCCEED(MPI_Comm_set_attr(copy, key, values));
  deletions = 1;
  EXPECT(MPI_Comm_free(&copy) == MPI_SUCCESS && deletions == 2);
  EXPECT(MPI_Comm_disconnect(&all) == MPI_SUCCESS && deletions == 3);
}

static MPI_Comm blamed;
static int blames, blamed_class;

static void blame(MPI_Comm* comm, int* code, ...) {
  blamed = *comm;
  blamed_class = class_of(*code);
  ++blames;
}

static void handlers_names_and_hints(void) {
  MPI_Comm all = grow(2), copy, near;
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(blame, &handler);
  SUCCEED(MPI_Comm_set_errhandler(all, handler));
  MPI_Errhandler_free(&handler);
  MPI_Info hints = info_with("mpi_assert_no_any_tag", "true"), used;
  SUCCEED(MPI_Comm_dup_with_info(all, hints, &copy));
  int value = 0, flag = 0;
  EXPECT(class_of(MPI_Send(&value, 1, MPI_INT, 3, 0, copy)) == MPI_ERR_RANK);
  EXPECT(blames == 1 && blamed == copy && blamed_class == MPI_ERR_RANK);

  char text[MPI_MAX_OBJECT_NAME];
  SUCCEED(MPI_Comm_get_info(copy, &used));
  EXPECT(MPI_Info_get(used, "mpi_assert_no_any_tag", 8, text, &flag) == MPI_SUCCESS && flag && text[0] == 't');
  SUCCEED(MPI_Comm_set_name(copy, "grown"));
  EXPECT(MPI_Comm_get_name(copy, text, &value) == MPI_SUCCESS && strcmp(text, "grown") == 0);
  SUCCEED(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, -rank_in(all), MPI_INFO_NULL, &near));
  EXPECT(rank_in(near) == 2 - rank_in(all));
  MPI_Info_free(&used);
  MPI_Info_free(&hints);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {
      SCENARIO(groups_mix), SCENARIO(attribute_callbacks), SCENARIO(handlers_names_and_hints), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
