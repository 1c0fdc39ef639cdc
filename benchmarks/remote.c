/* Spawning onto another host: remote KEY HOST. The first spawn names it with that key, and later ones with `host`. */
#include <unistd.h>

#include "measure.h"

enum { name_size = 256 };

/* Milliseconds until the child has answered. */
static double spawn_on(char** argv, const char* key) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, argv[2]);
  MPI_Comm child;
  char host[name_size];
  const double start = now();
  MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, info, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
  MPI_Recv(host, sizeof host, MPI_CHAR, 0, 0, child, MPI_STATUS_IGNORE);
  const double elapsed = (now() - start) * 1e3;
  require(strcmp(host, argv[2]) == 0, "the child's host");
  MPI_Comm_disconnect(&child);
  MPI_Info_free(&info);
  const struct timespec until_it_exits = {0, 150000000};
  nanosleep(&until_it_exits, NULL);
  return elapsed;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    char host[name_size] = "";
    gethostname(host, sizeof host - 1);
    MPI_Send(host, sizeof host, MPI_CHAR, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
  } else {
    enum { rounds = 5 };
    double samples[rounds];
    require(argc == 3, "the command line");
    report("first", spawn_on(argv, argv[1]));
    for (int round = 0; round < rounds; ++round) samples[round] = spawn_on(argv, "host");
    report("repeated", median(samples, rounds));
  }
  return MPI_Finalize();
}
