/* A server that computes with a request pending, and a client that is gone before the server looks at it. */
#include <dpm.h>

#include "merged.h"

static void server(void) {
  char port[MPI_MAX_PORT_NAME];
  const int is_root = rank_in(MPI_COMM_WORLD) == 0;
  MPI_Request request;
  int flag = 0;
  if (is_root) MPI_Open_port(MPI_INFO_NULL, port);
  SUCCEED(DPM_Comm_iaccept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, &request));
  /* Several ranks first meet through the native MPI, which takes their tests. */
  if (size_of(MPI_COMM_WORLD) > 1) {
    for (int test = 0; test < 8; ++test) {
      EXPECT(MPI_Test(&request, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
  if (is_root) write_file("port", port);
  await_file("look");
  SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(receive_int(0, inter) == 40 + rank_in(inter));
  MPI_Group failed;
  SUCCEED(DPM_Comm_get_failed(inter, &failed));
  EXPECT(MPI_Group_size(failed, &flag) == MPI_SUCCESS && flag == 0);
  SUCCEED(MPI_Comm_disconnect(&inter));
}

static void client(void) {
  char port[MPI_MAX_PORT_NAME];
  read_file("port", port, sizeof port);
  SUCCEED(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter));
  for (int rank = 0; rank < remote_size_of(inter); ++rank) send_int(40 + rank, rank, inter);
}

/* The child runs to its end before the parent first looks. */
static void spawner(void) {
  if (is_child()) {
    send_int(40, 0, parent);
    MPI_Finalize();
    write_file("look", "");
    exit(0);
  }
  char* words[] = {scenario_name, NULL};
  MPI_Request request;
  SUCCEED(DPM_Comm_ispawn(self, words, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter, MPI_ERRCODES_IGNORE, &request));
  await_file("look");
  SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(receive_int(0, inter) == 40);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(server), SCENARIO(client), SCENARIO(spawner), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
