/* The plain MPI program with which `dpm doctor` tries an installation. It prints a line for each step that works, and
 * the first error ends it. With an argument, it stops after the first step. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

/* Long enough to start a faster transport. */
enum { LARGE = 1 << 20 };
static char message[LARGE];

static void require(int holds, const char* complaint) {
  if (holds) return;
  fprintf(stderr, "%s\n", complaint);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void tell_host(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  version[strcspn(version, ",\n")] = '\0';
  for (char* tab = version; (tab = strchr(tab, '\t')) != NULL;) *tab = ' ';

  Dl_info provider;
  require(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_spawn"), &provider) && strstr(provider.dli_fname, "libdpm") != NULL,
          "libdpm is not loaded");
  printf("probe: mpi %s\n", version);
}

/* A transport starts beside the messages, so it may not be up when the last of them has arrived. */
static void await_transport(MPI_Comm other) {
  for (int round = 0; round < 200; ++round) {
    poll(NULL, 0, 1);
    MPI_Barrier(other);
  }
}

static void try_child(char* program) {
  MPI_Comm child;
  const double start = MPI_Wtime();
  MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
  MPI_Barrier(child);
  printf("probe: spawn a child answered after %.0f ms\n", (MPI_Wtime() - start) * 1e3);

  memset(message, 1, LARGE);
  MPI_Sendrecv_replace(message, LARGE, MPI_CHAR, 0, 0, 0, 0, child, MPI_STATUS_IGNORE);
  require(memchr(message, 1, LARGE) == NULL, "a large message arrived damaged");
  await_transport(child);
  MPI_Comm_disconnect(&child);
  const char* (*ucx_version)(void) =
      (const char* (*)(void))dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_get_version_string");
  if (ucx_version != NULL) printf("probe: ucx %s\n", ucx_version());
}

static void answer(MPI_Comm parent) {
  MPI_Barrier(parent);
  MPI_Sendrecv_replace(message, LARGE, MPI_CHAR, 0, 0, 0, 0, parent, MPI_STATUS_IGNORE);
  await_transport(parent);
  MPI_Comm_disconnect(&parent);
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    answer(parent);
  } else {
    tell_host();
    if (argc == 1) try_child(argv[0]);
  }
  return MPI_Finalize();
}
