/* Two jobs that meet by name or by spawn, wherever they run and whichever MPI each was built for. */
#include <stddef.h>

#include "scenario.h"

typedef struct {
  char mark;
  double weight;
  int counts[3];
} Particle;

static MPI_Datatype particle_type(void) {
  MPI_Datatype fields;
  MPI_Datatype type;
  MPI_Type_create_struct(3, (int[]){1, 1, 3},
                         (MPI_Aint[]){offsetof(Particle, mark), offsetof(Particle, weight), offsetof(Particle, counts)},
                         (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_INT}, &fields);
  MPI_Type_create_resized(fields, 0, sizeof(Particle), &type);
  MPI_Type_commit(&type);
  MPI_Type_free(&fields);
  return type;
}

static void gather_particles(MPI_Comm all) {
  const int rank = rank_in(all);
  MPI_Datatype type = particle_type();
  const Particle mine = {(char)('a' + rank), rank / 4.0, {rank, -rank, 7}};
  Particle theirs[16];
  MPI_Allgather(&mine, 1, type, theirs, 1, type, all);
  for (int other = 0; other < size_of(all); ++other) {
    EXPECT(theirs[other].mark == 'a' + other && theirs[other].weight == other / 4.0 &&
           theirs[other].counts[1] == -other);
  }
  MPI_Type_free(&type);
}

/* Large enough for a rendezvous, and laid out differently at the root. */
static void broadcast_column(MPI_Comm all) {
  enum { ROWS = 1 << 18 };
  static int table[2 * ROWS];
  MPI_Datatype column;
  MPI_Type_vector(ROWS, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  const int is_root = rank_in(all) == size_of(all) - 1;
  for (int cell = 0; cell < 2 * ROWS; ++cell) table[cell] = is_root ? cell : -1;
  MPI_Bcast(table, is_root ? 1 : ROWS, is_root ? column : MPI_INT, size_of(all) - 1, all);
  for (int row = 0; row < ROWS && !is_root; ++row) EXPECT(table[row] == 2 * row);
  MPI_Type_free(&column);
}

static void work_together(MPI_Comm between, int is_second) {
  /* The two MPIs give the wildcards different values. */
  const int rank = rank_in(between);
  if (rank == 0 && is_second) MPI_Send(&rank, 1, MPI_INT, 0, 42, between);
  if (rank == 0 && !is_second) {
    int value = -1;
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, between, &status);
    EXPECT(value == 0 && status.MPI_SOURCE == 0 && status.MPI_TAG == 42);
  }
  EXPECT(total(1, between) == remote_size_of(between));

  MPI_Comm all;
  MPI_Intercomm_merge(between, is_second, &all);
  gather_particles(all);
  broadcast_column(all);
  struct {
    double value;
    int rank;
  } best = {rank_in(all) == 1 ? 9.5 : 1.0, rank_in(all)};
  MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, all);
  EXPECT(best.value == 9.5 && best.rank == 1);
  if (rank_in(all) == 0) printf("%d worked together\n", size_of(all));
  fflush(stdout);
  MPI_Comm_disconnect(&all);
  MPI_Comm_disconnect(&between);
}

static MPI_Comm meet(int is_client) {
  char port[MPI_MAX_PORT_NAME] = "";
  const int is_root = rank_in(MPI_COMM_WORLD) == 0;
  MPI_Comm between;
  if (is_client) {
    if (is_root) MPI_Lookup_name("partner", info_with("timeout", "30"), port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &between);
    return between;
  }
  if (is_root) MPI_Open_port(MPI_INFO_NULL, port);
  if (is_root) MPI_Publish_name("partner", MPI_INFO_NULL, port);
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &between);
  if (is_root) MPI_Unpublish_name("partner", MPI_INFO_NULL, port);
  if (is_root) MPI_Close_port(port);
  return between;
}

static void by_name(void) { work_together(meet(has_role("client")), has_role("client")); }

/* Arguments: the children's program, and then keys and values. */
static void by_spawn(void) {
  if (is_child()) return work_together(parent, 1);
  MPI_Info info;
  MPI_Info_create(&info);
  for (char** word = arguments + 1; *word != NULL; word += 2) MPI_Info_set(info, word[0], word[1]);
  MPI_Comm children;
  MPI_Comm_spawn(role, (char*[]){scenario_name, NULL}, 2, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  work_together(children, 0);
}

/* The client computes until the file "go" appears, and then sends. The server waits for that. The second argument is
 * "small" for one number, "large" for a message that UCX carries, or "flood" for many that need no answer. */
static void quiet_client(void) {
  static char bytes[4 << 20];
  const int is_flood = strcmp(arguments[1], "flood") == 0;
  const int is_large = strcmp(arguments[1], "large") == 0;
  const int size = is_large ? (int)sizeof bytes : is_flood ? 60000 : 1;
  return_errors();
  MPI_Comm between = meet(has_role("client"));
  MPI_Bcast(bytes, is_large ? size : 1, MPI_CHAR, has_role("client") ? MPI_ROOT : 0, between);
  MPI_Barrier(between);
  announce("connected");
  if (has_role("client")) await_file("go");
  int code = MPI_SUCCESS;
  for (int left = is_flood ? 500 : 1; left > 0 && code == MPI_SUCCESS; --left) {
    code = has_role("client") ? (left > 1 ? MPI_Send : MPI_Ssend)(bytes, size, MPI_CHAR, 0, 0, between)
                              : MPI_Recv(bytes, size, MPI_CHAR, 0, 0, between, MPI_STATUS_IGNORE);
  }
  announce(code == MPI_SUCCESS ? "the peer lives" : "the peer is lost");
  MPI_Comm_disconnect(&between);
}

/* A child finds the names of its parent's scopes that are wide enough. */
static void scopes(void) {
  return_errors();
  char port[MPI_MAX_PORT_NAME];
  if (has_role("stranger") || is_child()) {
    EXPECT_ERROR(MPI_Lookup_name("job", MPI_INFO_NULL, port), MPI_ERR_NAME, "job");
    EXPECT((MPI_Lookup_name("tree", MPI_INFO_NULL, port) == MPI_SUCCESS) == is_child());
    EXPECT(MPI_Lookup_name("lasting", MPI_INFO_NULL, port) == MPI_SUCCESS);
    if (is_child()) MPI_Comm_disconnect(&parent);
    return;
  }
  MPI_Open_port(MPI_INFO_NULL, port);
  EXPECT(MPI_Publish_name("job", info_with("range", "nspace"), port) == MPI_SUCCESS);
  EXPECT(MPI_Publish_name("tree", info_with("ompi_global_scope", "false"), port) == MPI_SUCCESS);
  EXPECT(MPI_Publish_name("lasting", info_with("persistence", "indef"), port) == MPI_SUCCESS);
  EXPECT(MPI_Lookup_name("job", MPI_INFO_NULL, port) == MPI_SUCCESS);
  MPI_Comm child = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
  MPI_Comm_disconnect(&child);
  announce("published");
  await_file("go");
}

static void name_keys(void) {
  return_errors();
  char port[MPI_MAX_PORT_NAME];
  char found[MPI_MAX_PORT_NAME];
  MPI_Open_port(MPI_INFO_NULL, port);
  for (const char* const* key = (const char*[]){"range", "ompi_global_scope", "persistence", NULL}; *key; ++key) {
    EXPECT_ERROR(MPI_Publish_name("name", info_with(*key, "?!"), port), MPI_ERR_INFO_VALUE, *key);
  }
  EXPECT_ERROR(MPI_Lookup_name("name", info_with("timeout", "soon"), found), MPI_ERR_INFO_VALUE, "timeout");
  MPI_Info both = info_with("range", "nspace");
  MPI_Info_set(both, "ompi_global_scope", "true");
  EXPECT_ERROR(MPI_Publish_name("name", both, port), MPI_ERR_INFO_VALUE, "ompi_global_scope and range conflict");

  const double start = MPI_Wtime();
  EXPECT_ERROR(MPI_Lookup_name("name", info_with("timeout", "0.1"), found), MPI_ERR_NAME, "name");
  EXPECT(MPI_Wtime() - start >= 0.1);

  /* The narrowest scope wins, unless a key names another. */
  EXPECT(MPI_Publish_name("name", info_with("range", "session"), "wide") == MPI_SUCCESS);
  EXPECT(MPI_Publish_name("name", info_with("range", "nspace"), port) == MPI_SUCCESS);
  EXPECT(MPI_Lookup_name("name", MPI_INFO_NULL, found) == MPI_SUCCESS && strcmp(found, port) == 0);
  EXPECT(MPI_Lookup_name("name", info_with("ompi_global_scope", "true"), found) == MPI_SUCCESS);
  EXPECT(strcmp(found, "wide") == 0);
  EXPECT(MPI_Unpublish_name("name", info_with("range", "nspace"), port) == MPI_SUCCESS);
  EXPECT(MPI_Lookup_name("name", MPI_INFO_NULL, found) == MPI_SUCCESS && strcmp(found, "wide") == 0);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      (Scenario[]){SCENARIO(by_name),
                                   SCENARIO(by_spawn),
                                   SCENARIO(quiet_client),
                                   SCENARIO(scopes),
                                   SCENARIO(name_keys),
                                   {NULL, NULL}});
}
