/* Programs that use MPI Sessions. The first argument names the scenario. */
#include "scenario.h"

#ifdef MPI_SESSION_NULL
static MPI_Session open_session(void) {
  MPI_Session session;
  EXPECT(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session) == MPI_SUCCESS);
  return session;
}

static MPI_Comm communicator_of(MPI_Session session, const char* set) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, set, &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  MPI_Group_free(&group);
  return comm;
}

static void count_and_part(MPI_Comm inter) {
  EXPECT(total(1, inter) == remote_size_of(inter));
  int* bound = NULL;
  int is_set = 0;
  EXPECT(MPI_Comm_get_attr(inter, MPI_TAG_UB, &bound, &is_set) == MPI_SUCCESS && is_set && *bound > 32767);
  EXPECT(MPI_Comm_disconnect(&inter) == MPI_SUCCESS);
}

static void spawn_from(MPI_Comm comm) {
  MPI_Comm children;
  EXPECT_ERROR(MPI_Comm_spawn("./absent", NULL, 1, MPI_INFO_NULL, 0, comm, &children, MPI_ERRCODES_IGNORE),
               MPI_ERR_SPAWN, "absent");
  EXPECT(MPI_Comm_spawn(self, (char*[]){"child", NULL}, 2, placed(MPI_INFO_NULL), 0, comm, &children,
                        MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  count_and_part(children);
}

static void connect_halves_of(MPI_Comm comm) {
  char port[MPI_MAX_PORT_NAME];
  const int serves = rank_in(comm) == 0;
  MPI_Comm half;
  MPI_Comm inter;
  MPI_Comm_split(comm, serves, 0, &half);
  if (serves) MPI_Open_port(MPI_INFO_NULL, port);
  if (serves) MPI_Publish_name("half", MPI_INFO_NULL, port);
  MPI_Barrier(comm);
  MPI_Lookup_name("half", MPI_INFO_NULL, port);
  EXPECT((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &inter) == MPI_SUCCESS);
  count_and_part(inter);
  MPI_Comm_free(&half);
}

/* Each process spawns by itself, and so cannot spawn with the others afterwards. */
static void spawn_alone(MPI_Session session) {
  MPI_Comm own = communicator_of(session, "mpi://SELF");
  spawn_from(own);
  MPI_Comm_free(&own);
  MPI_Comm all = communicator_of(session, "mpi://WORLD");
  MPI_Comm children;
  EXPECT_ERROR(MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, 0, all, &children, MPI_ERRCODES_IGNORE), MPI_ERR_SPAWN,
               "mpi://WORLD");
  MPI_Comm_free(&all);
}

static void work(MPI_Session session) {
  if (has_role("alone")) return spawn_alone(session);
  if (has_role("child")) MPI_Comm_get_parent(&parent);
  MPI_Comm all = communicator_of(session, "mpi://WORLD");
  if (has_role("init_later")) MPI_Init(NULL, NULL);
  if (has_role("child")) {
    count_and_part(parent);
  } else if (!has_role("static")) {
    spawn_from(all);
    connect_halves_of(all);
  }
  printf("%s sum %d\n", role, total(1, all));
  MPI_Comm_free(&all);
  if (has_role("init_later")) MPI_Finalize();
}
#endif

int main(int argc, char** argv) {
  EXPECT(argc == 2 && readlink("/proc/self/exe", self, sizeof self - 1) > 0);
  role = argv[1];
#ifdef MPI_SESSION_NULL
  if (has_role("init_first")) MPI_Init(NULL, NULL);
  MPI_Session session = open_session();
  work(session);
  EXPECT(MPI_Session_finalize(&session) == MPI_SUCCESS);
  if (has_role("init_first")) MPI_Finalize();
#else
  announce("the host lacks it");
#endif
  return 0;
}
